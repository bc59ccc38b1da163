-- One schema for SQLite and PostgreSQL. NAME stands for text that sorts by its bytes, and COMPACT for a table that
-- SQLite stores in its primary key. Times are microseconds since 1970. JSON is text, since jsonb refuses \u0000.
--
-- What is in braces is for PostgreSQL alone. It keeps an index from queries that don't test that column. While a table is
-- empty, as a queue often is, every index looks equally good to the planner, which then keeps its choice.

CREATE TABLE settings (name NAME PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE workflows (
    tenant NAME NOT NULL,
    id NAME NOT NULL,
    current_version BIGINT NOT NULL,
    PRIMARY KEY (tenant, id)
) COMPACT;

CREATE TABLE versions (
    tenant NAME NOT NULL,
    workflow NAME NOT NULL,
    version BIGINT NOT NULL,
    digest NAME NOT NULL,
    semantics BIGINT NOT NULL,
    name TEXT NOT NULL,
    published_at BIGINT NOT NULL,
    published_by TEXT NOT NULL,
    definition TEXT NOT NULL,
    PRIMARY KEY (tenant, workflow, version),
    UNIQUE (tenant, workflow, digest)
);

-- `key` is the time that the case started. Other tables use it in place of the caller's id, so that their newest rows
-- lie together.
CREATE TABLE cases (
    tenant NAME NOT NULL,
    key BIGINT NOT NULL,
    id NAME NOT NULL,
    workflow NAME NOT NULL,
    secret BIGINT NOT NULL,
    labels TEXT NOT NULL,
    version BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    status NAME NOT NULL,
    owner NAME NOT NULL,
    phase NAME NOT NULL,
    outcome NAME,
    format BIGINT NOT NULL,
    state TEXT NOT NULL,
    PRIMARY KEY (tenant, key),
    UNIQUE (tenant, id)
);
CREATE INDEX cases_by_workflow ON cases (tenant, workflow, key) WHERE workflow IS NOT NULL;
CREATE INDEX cases_by_status ON cases (tenant, status, key) WHERE status <> 'open';
CREATE INDEX cases_by_outcome ON cases (tenant, outcome, key) WHERE outcome IS NOT NULL;

CREATE TABLE labels (
    tenant NAME NOT NULL,
    name NAME NOT NULL,
    value NAME NOT NULL,
    case_key BIGINT NOT NULL,
    PRIMARY KEY (tenant, name, value, case_key)
) COMPACT;

-- `position` orders the change feed. `request` is a digest of the subject and the request id, and `lease` is the lease
-- that a job's result came under.
CREATE TABLE history (
    tenant NAME NOT NULL,
    case_key BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    position BIGINT NOT NULL,
    request NAME,
    lease BIGINT,
    entry TEXT NOT NULL,
    PRIMARY KEY (tenant, case_key, revision)
);
CREATE INDEX history_feed ON history (tenant, position, case_key, revision) {WHERE position IS NOT NULL};
CREATE UNIQUE INDEX history_by_request ON history (tenant, request) WHERE request IS NOT NULL;

-- The inbox, the job queues, the timers and the subscriptions: an index of the views' obligations, with no case data.
-- `place` orders a queue, and for a job it is when it can next be leased. The scheduler takes a row up at `wake_at`.
CREATE TABLE obligations (
    tenant NAME NOT NULL,
    case_key BIGINT NOT NULL,
    serial BIGINT NOT NULL,
    kind NAME NOT NULL,
    topic NAME NOT NULL,
    stamp BIGINT NOT NULL,
    case_id NAME NOT NULL,
    node NAME NOT NULL,
    place BIGINT NOT NULL,
    wake_at BIGINT,
    timeout BIGINT,
    lease BIGINT,
    leases BIGINT NOT NULL,
    trace TEXT NOT NULL,
    PRIMARY KEY (tenant, case_key, serial, kind, topic)
) COMPACT;
CREATE INDEX obligations_queue ON obligations (tenant, kind, topic, place, case_key, serial) {WHERE place IS NOT NULL};
CREATE INDEX obligations_by_node ON obligations (tenant, node, case_key) {WHERE node IS NOT NULL};
CREATE INDEX obligations_to_wake ON obligations (wake_at) WHERE wake_at IS NOT NULL AND kind <> 'event';
CREATE INDEX obligations_to_look ON obligations (wake_at) WHERE wake_at IS NOT NULL AND kind = 'event';

CREATE TABLE holds (
    tenant NAME NOT NULL,
    job_type NAME NOT NULL,
    subject TEXT NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (tenant, job_type)
) COMPACT;

-- The ways in which published versions look up events of a type. `complete` is 1 once the events from before the
-- selector was published are filed under it too.
CREATE TABLE selectors (
    tenant NAME NOT NULL,
    event_type NAME NOT NULL,
    digest NAME NOT NULL,
    selector TEXT NOT NULL,
    complete BIGINT NOT NULL,
    PRIMARY KEY (tenant, event_type, digest)
);

-- `wake_at` marks an event that has not yet been offered to every waiting node.
CREATE TABLE events (
    tenant NAME NOT NULL,
    key NAME NOT NULL,
    id TEXT NOT NULL,
    event_type NAME NOT NULL,
    received_at BIGINT NOT NULL,
    wake_at BIGINT,
    trace TEXT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (tenant, key)
);
CREATE INDEX events_by_time ON events (tenant, received_at, key) {WHERE received_at IS NOT NULL};
CREATE INDEX events_to_wake ON events (wake_at) WHERE wake_at IS NOT NULL;

CREATE TABLE event_topics (
    tenant NAME NOT NULL,
    event_key NAME NOT NULL,
    topic NAME NOT NULL,
    received_at BIGINT NOT NULL,
    PRIMARY KEY (tenant, event_key, topic)
) COMPACT;
CREATE INDEX event_topics_queue ON event_topics (tenant, topic, received_at, event_key) {WHERE topic IS NOT NULL};

-- Which node of which case has taken an event.
CREATE TABLE deliveries (
    tenant NAME NOT NULL,
    case_key BIGINT NOT NULL,
    receiver NAME NOT NULL,
    event_key NAME NOT NULL,
    PRIMARY KEY (tenant, case_key, receiver, event_key)
) COMPACT;
CREATE INDEX deliveries_by_event ON deliveries (tenant, event_key, case_key) {WHERE event_key IS NOT NULL};

CREATE TABLE purges (
    tenant NAME NOT NULL,
    case_key BIGINT NOT NULL,
    case_id TEXT NOT NULL,
    workflow TEXT NOT NULL,
    subject TEXT NOT NULL,
    reason TEXT NOT NULL,
    purged_at BIGINT NOT NULL,
    PRIMARY KEY (tenant, case_key)
);

-- The last place in the change feed that retention has erased.
CREATE TABLE horizons (
    tenant NAME NOT NULL PRIMARY KEY,
    position BIGINT NOT NULL,
    case_key BIGINT NOT NULL,
    revision BIGINT NOT NULL
);
