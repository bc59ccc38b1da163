//! Every problem code, with the pass that reports it and its severity.

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

/// The order in which problems are listed. From `Shape` to `Parallel` the passes are the format's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Pass {
    Text,
    Shape,
    Structure,
    Connectivity,
    Conditions,
    Semantics,
    Parallel,
    Casework,
    Lints,
}

macro_rules! codes {
    ($($pass:ident $severity:ident: $($code:ident)+;)+) => {
        /// What kind of problem it is. `docs/validation.md` describes each.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
        #[derive(strum::Display, strum::IntoStaticStr, strum::VariantArray)]
        #[serde(rename_all = "SCREAMING_SNAKE_CASE")]
        #[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
        pub enum Code {
            $($($code,)+)+
        }

        impl Code {
            /// The shape pass also uses some codes of later passes, always as errors.
            pub(super) fn pass_and_severity(self) -> (Pass, Severity) {
                match self {
                    $($(Self::$code)|+ => (Pass::$pass, Severity::$severity),)+
                }
            }
        }
    };
}

codes! {
    Text Error: InvalidJson LimitExceeded DuplicateKey;
    Shape Error:
        InvalidWorkflow InvalidWorkflowDescription InvalidWorkflowVersion InvalidNodes InvalidEdges
        InvalidNode MissingNodeId InvalidNodeType InvalidNodeName InvalidNodeConfig InvalidNodePosition
        InvalidEdge MissingEdgeId MissingEdgeSource MissingEdgeTarget InvalidEdgeCondition InvalidEdgeLabel
        InvalidEdgePriority InvalidEdgeDefault InvalidEdgeTimeout
        InvalidTaskTitle InvalidTaskDescription InvalidTaskBody InvalidMatchType InvalidCorrelationKey
        InvalidInputsType InvalidOutputsType InvalidOutputDefinition;
    Structure Error:
        MissingWorkflowId MissingWorkflowName EmptyWorkflow DuplicateNodeId DuplicateEdgeId
        NoStartNode MultipleStartNodes NoEndNode InvalidEdgeSource InvalidEdgeTarget StartHasIncoming EndHasOutgoing
        MissingActionType InvalidActionTypeValue;
    Structure Warning:
        MissingNodeName SelfLoopEdge DuplicateEdge MissingActionInputs EmptyActionInputExpression MissingActionOutputs;
    Connectivity Error: DisconnectedNode NoOutgoingEdges;
    Connectivity Warning: NoIncomingEdges UnreachableNode NoPathToEnd;
    Conditions Warning:
        DefaultEdgeWithCondition SingleConditionalEdge RedundantDefaultEdge MultipleDefaultEdges NoDefaultEdge
        DuplicateEdgePriority InvalidCondition;
    Semantics Error:
        InvalidOutputExpression InvalidReceiveEventTimeout MissingTimeoutEdge MultipleTimeoutEdges MissingEventEdge
        InvalidLookback MissingCorrelationKeyExpression InvalidCorrelationKeyExpression InvalidTimeoutEdge
        InvalidWaitDuration InvalidRetryPolicy InvalidRetryMaxAttempts InvalidRetryDelay InvalidRetryBackoff
        InvalidRetryMultiplier InvalidRetryMaxDelay InvalidRetryJitter;
    Semantics Warning:
        MissingEventType InvalidEventTypeValue MissingOutputContextKey MissingOutputExpression DuplicateOutputName
        TimeoutEdgeWithCondition DuplicateEventReceiver InvalidTaskTitleExpression InvalidTaskBodyExpression
        MissingTaskDescription EmptyTaskInputExpression MissingTaskOutputs WidgetTypeMismatch SelectMissingOptions
        MalformedOutputOption DefaultValueTypeMismatch MissingWaitDuration MissingStartInputs InvalidInputDefinition
        DuplicateInputName RetryOnNonActionNode AutomatedCycle;
    Parallel Error:
        MixedForkEdges ForkWithoutJoin ParallelBranchReachesEnd ParallelRegionCycle UnbalancedParallel
        CrossingParallelRegions;
    Casework Error:
        InvalidIdentifier InvalidDefaults InvalidCasework InvalidAssignment InvalidDue InvalidRule InvalidSchema
        InvalidForEach InvalidActionTimeout InvalidFallback;
    Casework Warning: InvalidExpression UnknownCaseworkKey InvalidOutcome;
    Lints Warning:
        MisplacedCaseworkKey MisspeltCasework MisspeltKey UnknownType UnknownVariable UndeclaredKey UnknownTask ParallelWriteConflict
        JoinNeverFires;
}

impl Code {
    /// The stable name, such as `NO_START_NODE`.
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// Whether the code is Casework's own, and not one that the format defines.
    pub fn is_ours(self) -> bool {
        matches!(self.pass_and_severity().0, Pass::Text | Pass::Casework | Pass::Lints)
    }

    /// The warnings that stand for something which the author wrote and which would never take effect.
    pub(super) fn blocks_as_a_warning(self) -> bool {
        matches!(
            self,
            Self::InvalidCondition
                | Self::InvalidTaskTitleExpression
                | Self::InvalidTaskBodyExpression
                | Self::InvalidExpression
                | Self::UnknownCaseworkKey
        )
    }
}
