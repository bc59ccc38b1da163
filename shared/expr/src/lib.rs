//! The expression language of workflow-v1: a subset of Jakarta Expression Language over JSON, without reflection.
//!
//! Evaluation is pure, borrows the JSON in its [`Scope`], and is bounded in time, stack and memory whatever the
//! input. `docs/expressions.md` is the reference for the language.
//!
//! ```
//! use casework_expr::{Expr, Scope};
//!
//! let context = serde_json::json!({"lines": [{"price": 70}, {"price": 50}]});
//! let expr = Expr::parse("context.lines.stream().map(line -> line.price).sum() > 100")?;
//! assert!(expr.holds(&Scope::new().with("context", &context))?);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod analysis;
mod error;
mod eval;
mod expr;
mod key;
mod limits;
mod methods;
mod number;
mod scope;
mod syntax;
mod template;

pub use analysis::{Comparison, Read};
pub use error::{EvalError, SyntaxError};
pub use expr::Expr;
pub use key::equality_key;
pub use limits::Allowance;
pub use scope::Scope;
pub use template::Template;
