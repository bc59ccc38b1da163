//! An actor and its grants.

use std::str::FromStr;
use std::sync::Arc;

use casework_core::refusal::Refusal;
use casework_proto as pb;
use serde::{Deserialize, Serialize};
use strum::VariantNames;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    Designer,
    Starter,
    Worker,
    Publisher,
    Viewer,
    Reviewer,
    Editor,
    Agent,
    Delegate,
    Operator,
    Admin,
}

/// A role, perhaps within a scope: `worker:payout.*`. A worker's scope is a job type, a publisher's an event type, and
/// any other a workflow. A scope that ends in `*` is a prefix.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Grant {
    role: Role,
    scope: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Actor {
    pub tenant: Arc<str>,
    pub subject: Arc<str>,
    pub groups: Vec<String>,
    pub(super) grants: Vec<Grant>,
    /// The backend that acts for the subject, if one does.
    pub delegate: Option<Delegate>,
    pub read_only: bool,
    /// When the credentials end, in seconds since 1970.
    #[serde(rename = "exp")]
    pub expires: Option<i64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Delegate {
    pub subject: Arc<str>,
    grants: Vec<Grant>,
}

impl Actor {
    pub fn new(tenant: &str, subject: &str, groups: Vec<String>, grants: Vec<Grant>) -> Self {
        Self {
            tenant: tenant.into(),
            subject: subject.into(),
            groups,
            grants,
            delegate: None,
            read_only: false,
            expires: None,
        }
    }

    /// An end user for whom this backend acts. Of the backend's grants they get only those that an end user could use,
    /// and only if it holds them by name.
    pub(super) fn acting_for(&self, subject: &str, groups: Vec<String>) -> Result<Self, Refusal> {
        self.require_some(Role::Delegate)?;
        let lent =
            self.grants.iter().filter(|grant| matches!(grant.role, Role::Starter | Role::Reviewer | Role::Editor));
        let delegate = Some(Delegate { subject: self.subject.clone(), grants: self.grants.clone() });
        Ok(Self { subject: subject.into(), groups, grants: lent.cloned().collect(), delegate, ..self.clone() })
    }

    /// Whether the actor has this role for a workflow, a job type or an event type.
    pub fn holds(&self, role: Role, name: &str) -> bool {
        self.reaches(name) && self.grants.iter().any(|grant| grant.gives(role) && grant.covers(name))
    }

    /// Whether the actor has this role in any scope.
    pub fn holds_some(&self, role: Role) -> bool {
        self.grants.iter().any(|grant| grant.gives(role))
    }

    pub fn require(&self, role: Role, name: &str) -> Result<(), Refusal> {
        self.holds(role, name)
            .then_some(())
            .ok_or_else(|| Refusal::Forbidden(format!("this needs the '{role}' grant for '{name}'")))
    }

    pub fn require_some(&self, role: Role) -> Result<(), Refusal> {
        self.holds_some(role).then_some(()).ok_or_else(|| Refusal::Forbidden(format!("this needs the '{role}' grant")))
    }

    /// For what is not about one workflow.
    pub fn require_unscoped(&self, role: Role) -> Result<(), Refusal> {
        let held = self.scopes(role).is_none();
        held.then_some(()).ok_or_else(|| Refusal::Forbidden(format!("this needs the '{role}' grant with no scope")))
    }

    /// The scopes in which the actor has this role. `None` where it has it everywhere.
    pub fn scopes(&self, role: Role) -> Option<Vec<String>> {
        self.grants.iter().filter(|grant| grant.gives(role)).map(|grant| grant.scope.clone()).collect()
    }

    /// A backend's delegation may be scoped, and then its users reach no other workflow.
    pub fn reaches(&self, workflow: &str) -> bool {
        let delegated = |grant: &Grant| grant.gives(Role::Delegate) && grant.covers(workflow);
        self.delegate.as_ref().is_none_or(|delegate| delegate.grants.iter().any(delegated))
    }

    /// An agent never answers or accepts, whatever else it holds and whoever it acts for.
    pub fn is_agent(&self) -> bool {
        let lent = self.delegate.iter().flat_map(|delegate| &delegate.grants);
        self.grants.iter().chain(lent).any(|grant| grant.role == Role::Agent)
    }

    /// The subject, and the backend behind it. A rule against either one binds the actor.
    pub fn subjects(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&*self.subject).chain(self.delegate.as_ref().map(|delegate| &*delegate.subject))
    }

    pub fn to_wire(&self) -> pb::Actor {
        pb::Actor {
            tenant: self.tenant.to_string(),
            subject: self.subject.to_string(),
            groups: self.groups.clone(),
            grants: self.grants.iter().cloned().map(String::from).collect(),
            delegate: self.delegate.as_ref().map(|delegate| delegate.subject.to_string()).unwrap_or_default(),
        }
    }
}

impl Grant {
    fn gives(&self, role: Role) -> bool {
        match self.role {
            Role::Admin => true,
            Role::Operator => matches!(role, Role::Operator | Role::Editor | Role::Viewer),
            Role::Agent => matches!(role, Role::Agent | Role::Viewer),
            own => own == role,
        }
    }

    fn covers(&self, name: &str) -> bool {
        self.scope
            .as_deref()
            .is_none_or(|scope| scope.strip_suffix('*').map_or(scope == name, |prefix| name.starts_with(prefix)))
    }
}

impl From<Role> for Grant {
    fn from(role: Role) -> Self {
        Self { role, scope: None }
    }
}

impl FromStr for Grant {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (role, scope) = text.split_once(':').map_or((text, None), |(role, scope)| (role, Some(scope)));
        let role =
            role.parse().map_err(|_| format!("'{role}' is not a grant; they are {}", Role::VARIANTS.join(", ")))?;
        match scope {
            Some(_) if role == Role::Admin => Err("admin takes no scope".into()),
            Some(scope)
                if !casework_core::view::is_name(scope) || scope.strip_suffix('*').unwrap_or(scope).contains('*') =>
            {
                Err(format!("the scope in '{text}' must be a name, or a prefix that ends in *"))
            }
            _ => Ok(Self { role, scope: scope.map(str::to_owned) }),
        }
    }
}

impl TryFrom<String> for Grant {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Grant> for String {
    fn from(Grant { role, scope }: Grant) -> Self {
        scope.map_or_else(|| role.to_string(), |scope| format!("{role}:{scope}"))
    }
}
