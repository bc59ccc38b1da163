//! A case as the executor sends it to the projector and the checks.

use casework_core::case::{CaseRef, SEMANTICS, STATE_FORMAT, Snapshot};
use casework_core::definition::WorkflowDefinition;
use casework_proto as pb;

use crate::{Malformed, json_of, parsed, time};

/// Names the definition by its digest alone. [`attach_definition`] adds the text for a receiver that lacks it.
pub fn to_wire(definition: &WorkflowDefinition, case: &CaseRef, snapshot: Option<&Snapshot>) -> pb::CaseSnapshot {
    pb::CaseSnapshot {
        tenant: case.tenant.to_string(),
        case_id: case.id.to_string(),
        definition: Some(pb::DefinitionRef {
            digest: definition.digest().into(),
            semantics: SEMANTICS,
            definition: None,
        }),
        snapshot: snapshot.map(|snapshot| pb::Snapshot {
            revision: snapshot.revision,
            format: STATE_FORMAT,
            state: json_of(&snapshot.state),
            reference_time: Some(time::to_wire(snapshot.reference_time)),
        }),
    }
}

pub fn attach_definition(case: &mut pb::CaseSnapshot, definition: &WorkflowDefinition) {
    case.definition.get_or_insert_default().definition = Some((**definition.text()).into());
}

pub fn from_wire(case: &pb::CaseSnapshot) -> Result<(CaseRef, Option<Snapshot>), Malformed> {
    let snapshot = |snapshot: &pb::Snapshot| {
        if snapshot.format != STATE_FORMAT {
            return Err(Malformed(format!(
                "snapshot: state format {} is not known here; upgrade this service",
                snapshot.format
            )));
        }
        let (state, reference_time) =
            (parsed(snapshot.state.as_ref(), "state")?, time::required_from_wire(snapshot.reference_time)?);
        Ok(Snapshot { revision: snapshot.revision, state, reference_time })
    };
    Ok((CaseRef::new(&*case.tenant, &*case.case_id), case.snapshot.as_ref().map(snapshot).transpose()?))
}
