//! Several batches as one call, which commits all of them or none in a single round trip.
//!
//! Each writing connection defines the procedure for itself, so replicas of two releases never share one. On PostgreSQL
//! it is a temporary function, and on SQLite a trigger on a temporary view.

use sea_orm::{DatabaseConnection, DbBackend};

use super::sql::{Batch, Result, Rows, sql};

/// PostgreSQL's `serialization_failure`, and SQLite's `SQLITE_CONSTRAINT_TRIGGER`.
pub(super) const GUARD_FAILED: [&str; 2] = ["40001", "1811"];

pub struct Procedure<const STEPS: usize> {
    pub name: &'static str,
    /// A step's template may also say `{now}`, `{position}`, and `{text COLUMN}` for what [`Texts`] holds.
    pub steps: [Step; STEPS],
}

pub enum Step {
    /// Undoes the whole call unless it changes one row for each that it is given.
    Guard(Batch),
    Plain(Batch),
}

/// Long texts, which travel end to end beside the rows, so that they are never escaped into JSON and parsed back.
#[derive(Default)]
pub struct Texts(Vec<u8>);

impl Texts {
    /// Returns the values of the columns `NAME_at` and `NAME_length`.
    pub fn add(&mut self, text: &str) -> (usize, usize) {
        self.0.extend(text.as_bytes());
        (self.0.len() - text.len() + 1, text.len())
    }
}

impl<const STEPS: usize> Procedure<STEPS> {
    pub fn definition(&self, backend: DbBackend) -> String {
        let (name, postgres) = (self.name, backend == DbBackend::Postgres);
        let of_call = if postgres { name } else { "NEW" };
        let own = [("now", "BIGINT"), ("first_position", "BIGINT"), ("texts", "BYTEA")]
            .map(|(name, kind)| (name.to_owned(), kind));
        let of_steps = (0..STEPS).flat_map(|at| [(format!("rows_{at}"), "TEXT"), (format!("count_{at}"), "BIGINT")]);
        let parameters =
            own.into_iter().chain(of_steps).map(|(name, kind)| if postgres { format!("{name} {kind}") } else { name });
        let parameters = parameters.collect::<Vec<_>>().join(", ");

        let step = |(at, step): (usize, &Step)| {
            let (Step::Guard(batch) | Step::Plain(batch)) = step;
            let (statement, count) =
                (batch.render(backend, &format!("{of_call}.rows_{at}")), format!("{of_call}.count_{at}"));
            let guard = match (step, postgres) {
                (Step::Plain(_), _) => String::new(),
                (_, true) => format!(
                    "GET DIAGNOSTICS changed = ROW_COUNT;
                     IF changed <> {count} THEN RAISE serialization_failure USING MESSAGE = 'lost a race; Casework will try again'; END IF;"
                ),
                (_, false) => format!("SELECT RAISE(ABORT, 'lost a race') WHERE changes() <> {count};"),
            };
            if postgres {
                format!("IF {count} > 0 THEN {statement}; {guard} END IF;")
            } else {
                format!("{statement}; {guard}")
            }
        };
        let mut body: String = self.steps.iter().enumerate().map(step).collect();
        while let Some((before, (column, after))) =
            body.split_once("{text ").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
        {
            let bytes = format!("substr({of_call}.texts, {column}_at, {column}_length)");
            let text =
                if postgres { format!("convert_from({bytes}, 'UTF8')") } else { format!("CAST({bytes} AS TEXT)") };
            body = [before, &text, after].concat();
        }
        let body = body
            .replace("{now}", &format!("{of_call}.now"))
            .replace("{position}", &format!("{of_call}.first_position"));
        if postgres {
            format!(
                "CREATE OR REPLACE FUNCTION pg_temp.{name}({parameters}) RETURNS TEXT LANGUAGE plpgsql
                 AS $$ DECLARE changed BIGINT; BEGIN {body} RETURN 'committed'; END $$"
            )
        } else {
            let nulls = vec!["NULL"; 3 + 2 * STEPS].join(", ");
            format!(
                "CREATE TEMP VIEW {name} ({parameters}) AS SELECT {nulls};
                 CREATE TEMP TRIGGER {name} INSTEAD OF INSERT ON {name} BEGIN {body} END"
            )
        }
    }

    pub async fn call(
        &self,
        db: &DatabaseConnection,
        (now, position): (i64, i64),
        texts: Texts,
        rows: [Rows; STEPS],
    ) -> Result<()> {
        let places = (1..=3 + 2 * STEPS).map(|at| format!("${at}")).collect::<Vec<_>>().join(",");
        let call = match db.get_database_backend() {
            DbBackend::Postgres => format!("SELECT pg_temp.{}({places})", self.name),
            _ => format!("INSERT INTO {} VALUES ({places})", self.name),
        };
        let call = sql(call).bind(now).bind(position).bind(texts.0);
        rows.into_iter()
            .fold(call, |call, Rows(rows, count)| call.bind(rows).bind(count as i64))
            .run(db)
            .await
            .map(drop)
    }
}
