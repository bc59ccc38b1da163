//! A bounded cache of compiled definitions, by digest.

use std::sync::Arc;

use casework_core::case::SEMANTICS;
use casework_core::definition::WorkflowDefinition;
use casework_core::validate::{DefinitionLimits, validate};
use casework_proto as pb;
use casework_wire::Malformed;
use quick_cache::Weighter;
use quick_cache::sync::Cache;

/// How many bytes of definition text a cache stands for.
const CAPACITY_BYTES: u64 = 64 << 20;

#[derive(Clone)]
pub struct ByText;

impl<Key> Weighter<Key, Arc<WorkflowDefinition>> for ByText {
    fn weight(&self, _: &Key, definition: &Arc<WorkflowDefinition>) -> u64 {
        definition.text().len() as u64
    }
}

pub type DefinitionCache<Key> = Cache<Key, Arc<WorkflowDefinition>, ByText>;

pub fn cache<Key: Eq + std::hash::Hash>() -> DefinitionCache<Key> {
    // The estimate keeps the cache in one shard, so that the largest definition fits.
    Cache::with_weighter(32, CAPACITY_BYTES, ByText)
}

/// Compiles a definition that was published before, perhaps under other limits.
pub fn compile(text: &str, semantics: u32) -> Result<Arc<WorkflowDefinition>, Malformed> {
    if semantics != SEMANTICS {
        return Err(Malformed(format!("definition: semantics {semantics} are not known here; upgrade this service")));
    }
    let definition = validate(text, &DefinitionLimits::UNLIMITED).definition;
    definition.map(Arc::new).ok_or_else(|| Malformed("definition: it does not validate".into()))
}

/// The definition that a request names. `None` asks the sender for its text.
pub fn resolve(
    cache: &DefinitionCache<String>,
    case: &pb::CaseSnapshot,
) -> Result<Option<Arc<WorkflowDefinition>>, Malformed> {
    let named = case.definition.as_ref().ok_or_else(|| Malformed("request: no definition".into()))?;
    if let Some(known) = cache.get(&named.digest).filter(|_| named.semantics == SEMANTICS) {
        return Ok(Some(known));
    }
    let Some(text) = &named.definition else { return Ok(None) };
    let definition = compile(&text.text, named.semantics)?;
    if definition.digest() != named.digest {
        return Err(Malformed("definition: its text doesn't have its digest".into()));
    }
    cache.insert(named.digest.clone(), definition.clone());
    Ok(Some(definition))
}
