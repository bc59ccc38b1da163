//! The schema's versions. A store that has had a migration which this build doesn't know is refused.

use sea_orm::DbBackend;
use sea_orm_migration::prelude::*;

/// `obligations` is a queue, so it is vacuumed by the number of dead rows and not by their share. `cases` keeps room in
/// each page, so that a step rewrites its row without touching an index.
const POSTGRES_STORAGE: &str = "
    ALTER TABLE obligations SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000,
        autovacuum_vacuum_cost_delay = 0, vacuum_index_cleanup = on, vacuum_truncate = off);
    ALTER TABLE cases SET (fillfactor = 70, autovacuum_vacuum_scale_factor = 0.05);";

pub struct Migrator;

struct FirstSchema;

impl MigratorTrait for Migrator {
    fn migrations() -> Vec<Box<dyn MigrationTrait>> {
        vec![Box::new(FirstSchema)]
    }

    fn migration_table_name() -> DynIden {
        "casework_migrations".into_iden()
    }
}

impl MigrationName for FirstSchema {
    fn name(&self) -> &str {
        "0001_first_schema"
    }
}

#[async_trait::async_trait]
impl MigrationTrait for FirstSchema {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let (name, compact, [open, close], storage) = match manager.get_database_backend() {
            DbBackend::Postgres => (r#" TEXT COLLATE "C""#, "", ["", ""], POSTGRES_STORAGE),
            _ => (" TEXT", " WITHOUT ROWID", ["/*", "*/"], ""),
        };
        let schema = include_str!("schema.sql").replace(" NAME", name).replace(" COMPACT", compact);
        let schema = schema.replace('{', open).replace('}', close);
        manager.get_connection().execute_unprepared(&(schema + storage)).await.map(drop)
    }
}
