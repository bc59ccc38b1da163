//! Runs workflow-v1 conformance fixtures against the core.
