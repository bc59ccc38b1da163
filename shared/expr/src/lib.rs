//! The expression language of workflow-v1.
