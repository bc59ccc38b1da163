//! The view. Reading back what was written gives an equal view, so a remote projector is as good as a local one.

mod read;
mod write;

use casework_core::case::{CommandKind, Serial};
use casework_core::view::{InteractionKind, Owner};
use casework_proto as pb;

pub use self::read::from_wire;
pub use self::write::{assignment, outcome, proposal, to_wire};

/// Gives the public id of a task or a proposal. Only the executor knows these.
pub type Ids<'a> = &'a (dyn Fn(Serial) -> String + Sync);

/// For a view that is made outside the executor.
pub const NO_IDS: Ids<'static> = &|_| String::new();

/// Writes both directions of a mapping between a core enum and its protobuf twin, whose variants have the same names.
macro_rules! twins {
    ($to:ident, $from:ident, $core:ident, $wire:ident, [$($variant:ident),*]) => {
        pub fn $to(value: $core) -> pb::$wire {
            match value {
                $($core::$variant => pb::$wire::$variant),*
            }
        }

        pub fn $from(value: i32) -> Option<$core> {
            match pb::$wire::try_from(value).ok()? {
                $(pb::$wire::$variant => Some($core::$variant),)*
                pb::$wire::Unspecified => None,
            }
        }
    };
}

twins!(owner_to_wire, owner_from_wire, Owner, Owner, [Terminal, Operator, Person, System, External]);
twins!(interaction_to_wire, interaction_from_wire, InteractionKind, InteractionKind, [Start, Task, Incident]);
twins!(
    command_to_wire,
    command_from_wire,
    CommandKind,
    CommandType,
    [Start, Answer, Claim, Release, Assign, Patch, Cancel, Resolve, Migrate, Propose, RespondToProposal]
);
