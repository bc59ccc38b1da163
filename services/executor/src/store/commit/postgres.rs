//! A commit on PostgreSQL: one call to a function that runs every step, so that it takes a single round trip.
//!
//! The function is temporary. Each connection defines it for itself, so replicas of two releases never share one.

use sea_orm::{DbBackend, DbErr, RuntimeErr};
use sqlx::PgPool;

use super::Contents;
use super::cell::Cell;
use super::steps::{STEPS, Step};
use crate::store::sql::{self, in_time};

/// All the cells arrive end to end, each in one of two arrays at the same place. A step's run from one bound to the next.
pub fn function() -> String {
    let step = |(at, step): (usize, &Step)| {
        let (first, end, width) = (format!("bounds[{}]", at + 1), format!("bounds[{}]", at + 2), step.width());
        let rows = format!("generate_series({first} + 1, {end}, {width}) AS cell");
        let value = |at, is_number| format!("{}[cell + {at}]", if is_number { "numbers" } else { "texts" });
        let statement = step
            .statement(DbBackend::Postgres, value)
            .replace("{from}", &format!("FROM {rows}"))
            .replace("{using}", &format!("USING {rows}"));
        let guard = format!(
            "GET DIAGNOSTICS changed = ROW_COUNT;
             IF changed * {width} <> {end} - {first} THEN
                RAISE serialization_failure USING MESSAGE = 'lost a race; Casework will try again';
             END IF;"
        );
        format!("IF {end} > {first} THEN {statement}; {} END IF;", if step.is_guard { &guard } else { "" })
    };
    format!(
        "CREATE OR REPLACE FUNCTION pg_temp.commit_cases(bounds INTEGER[], numbers BIGINT[], texts TEXT[]) RETURNS TEXT
         LANGUAGE plpgsql AS $$ DECLARE changed BIGINT; BEGIN {} RETURN 'committed'; END $$",
        STEPS.iter().enumerate().map(step).collect::<String>()
    )
}

pub(super) async fn commit(pool: &PgPool, contents: &Contents) -> sql::Result<()> {
    let (cells, bounds) = contents.cells();
    let numbers = cells.iter().map(|cell| if let Cell::Number(number) = cell { Some(*number) } else { None });
    let texts = cells.iter().map(|cell| if let Cell::Text(text) = cell { Some(&**text) } else { None });
    let call = sqlx::query("SELECT pg_temp.commit_cases($1, $2, $3)")
        .bind(bounds.into_iter().map(|bound| bound as i32).collect::<Vec<_>>())
        .bind(numbers.collect::<Vec<_>>())
        .bind(texts.collect::<Vec<_>>());
    let called = async {
        let mut connection = pool.acquire().await.map_err(|error| DbErr::Conn(RuntimeErr::SqlxError(error.into())))?;
        call.execute(&mut *connection).await.map_err(|error| DbErr::Exec(RuntimeErr::SqlxError(error.into())))
    };
    in_time(DbBackend::Postgres, called).await.map(drop)
}
