//! A valid workflow: its original JSON beside the typed graph that cases run on. [`crate::validate`] makes one.

pub mod duration;
mod form;
mod keys;
mod model;

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;
use sha2::{Digest, Sha256};

pub use form::{Form, compile_schema};
use keys::Keys;
pub use model::*;

use crate::json;

#[derive(Debug)]
pub struct WorkflowDefinition {
    pub id: String,
    pub name: String,
    pub description: Option<String>,
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    pub start: NodeIndex,
    text: Arc<str>,
    digest: String,
    node_indexes: HashMap<String, NodeIndex>,
    keys: Keys,
}

/// What a workflow says about itself.
#[derive(Debug)]
pub(crate) struct Header {
    pub id: String,
    pub name: String,
    pub description: Option<String>,
}

impl WorkflowDefinition {
    pub(crate) fn new(original: &Value, header: Header, nodes: Vec<Node>, edges: Vec<Edge>, start: NodeIndex) -> Self {
        let text: Arc<str> = json::text(original).into();
        Self {
            id: header.id,
            name: header.name,
            description: header.description,
            digest: hex::encode(Sha256::digest(text.as_bytes())),
            node_indexes: nodes.iter().enumerate().map(|(at, node)| (node.id.clone(), at)).collect(),
            keys: Keys::of(&nodes),
            text,
            nodes,
            edges,
            start,
        }
    }

    pub fn node_index(&self, id: &str) -> Option<NodeIndex> {
        self.node_indexes.get(id).copied()
    }

    /// The original JSON, compact and in written order, with every unknown key and explicit null.
    pub fn text(&self) -> &Arc<str> {
        &self.text
    }

    /// The SHA-256 of [`text`](Self::text) in lower-case hex, which identifies a version.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// The format's own fingerprint; see [`content_revision`].
    pub fn content_revision(&self) -> String {
        content_revision(&serde_json::from_str(&self.text).expect("the text was written from a JSON value"))
    }

    /// Whether a task's answer writes this top-level key of the case data.
    pub fn is_answer_key(&self, key: &str) -> bool {
        self.keys.answered.contains(key)
    }

    /// Whether this top-level key of the case data has a say in who may answer some task.
    pub fn is_assignment_key(&self, key: &str) -> bool {
        self.keys.any_assigns || self.keys.assigning.contains(key)
    }

    /// Whether an approval may rest on this key: some node declares it, in a workflow that bars people from tasks.
    /// Whoever could overwrite it could route round a second approval, or change what was approved.
    pub fn is_guarded_key(&self, key: &str) -> bool {
        self.keys.four_eyes && self.keys.declared.contains_key(key)
    }

    /// Each form, with the field's place in it, that stores a value under this top-level key.
    pub fn declarations_of(&self, key: &str) -> impl Iterator<Item = (&Form, usize)> {
        let places = self.keys.declared.get(key).into_iter().flatten();
        places.filter_map(|&(node, field)| Some((self.nodes[node].config.form()?, field)))
    }
}

/// `sha256:` and the hash of the workflow as RFC 8785 canonical JSON, without the positions of its nodes.
pub fn content_revision(workflow: &Value) -> String {
    let mut content = workflow.clone();
    let nodes = content.get_mut("nodes").and_then(Value::as_array_mut).into_iter().flatten();
    for node in nodes.filter_map(Value::as_object_mut) {
        node.remove("position");
    }
    let canonical = serde_json_canonicalizer::to_vec(&content).expect("a JSON value has finite numbers only");
    format!("sha256:{}", hex::encode(Sha256::digest(canonical)))
}
