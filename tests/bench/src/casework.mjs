// Casework with its defaults: `dev` on SQLite, or the projector, the checks and the executor on PostgreSQL.
// GUARDED=1 adds API keys, and tracing of one case in a hundred.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { credentials } from '@grpc/grpc-js';
import { CaseServiceClient, GetCaseRequest, StartCaseRequest } from '../stubs/casework/v1/case_service.ts';
import { AnswerTaskRequest, TaskServiceClient } from '../stubs/casework/v1/task_service.ts';
import { WorkflowServiceClient } from '../stubs/casework/v1/workflow_service.ts';
import { CHANNEL, callMetadata } from './casework-calls.mjs';
import { startPostgres } from './postgres.mjs';
import * as sys from './system.mjs';

const binary = process.env.CASEWORK_BIN;
const WAIT = { seconds: 120, nanos: 0 };
const json = (value) => ({ text: JSON.stringify(value) });
const freeAddress = async () => `${sys.HOST}:${await sys.freePort()}`;

const step = (id, value = 'context.value') => ({
  id,
  type: 'action',
  config: { actionType: 'step', inputs: { value }, outputs: [{ name: 'value', type: 'object', required: true }] },
});

const FIELDS = { id: 'string', customer: 'string', amount: 'number', currency: 'string', title: 'string', reference: 'string' };
const decide = {
  id: 'decide',
  type: 'human-task',
  config: {
    inputs: { request: 'context.value' },
    outputs: Object.entries(FIELDS).map(([name, type]) => ({ name, type, required: true })),
  },
};
const decision = `{${Object.keys(FIELDS).map((name) => `'${name}': context.${name}`)}}`;

function line(id, ...middle) {
  const inputs = [{ name: 'value', type: 'object', required: true }];
  const nodes = [{ id: 'start', type: 'start', config: { inputs } }, ...middle, { id: 'end', type: 'end' }];
  const edges = nodes.slice(1).map((node, at) => ({ id: `e${at}`, source: nodes[at].id, target: node.id }));
  return { id, name: id, nodes, edges };
}

/** The variables that turn on authentication, and sampled tracing to a sink in this process. */
async function guards() {
  const made = JSON.parse(execFileSync(binary, ['key', 'new', 'bench', '--grant', 'admin', '--json']));
  const file = path.join(sys.scratch, 'auth.toml');
  fs.writeFileSync(file, made.entry);
  process.env.BENCH_KEY = made.key;
  const port = await sys.freePort();
  http.createServer((request, response) => request.resume().on('end', () => response.end())).listen(port, sys.HOST);
  return {
    CASEWORK_AUTH: file,
    CASEWORK_SERVICE_TOKEN: made.key,
    OTEL_SDK_DISABLED: 'false',
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://${sys.HOST}:${port}`,
    OTEL_EXPORTER_OTLP_PROTOCOL: 'http/protobuf',
    OTEL_TRACES_SAMPLER: 'parentbased_traceidratio',
    OTEL_TRACES_SAMPLER_ARG: '0.01',
  };
}

async function startSplit(address, launch) {
  const { server, url, query, began } = await startPostgres();
  const [projector, checks] = [await freeAddress(), await freeAddress()];
  const executor = ['executor', '--projector', projector, '--checks', checks, '--database', url];
  const services = [launch(projector, 'serve', 'projector'), launch(checks, 'serve', 'checks'), launch(address, 'serve', ...executor)];
  const storedBytes = async () => Number((await query('select pg_database_size(current_database()) as size')).rows[0].size);
  return { engine: [server, ...services], began, storedBytes };
}

function startDev(address, launch) {
  const [data, began] = [path.join(sys.scratch, 'data'), performance.now()];
  const engine = launch(address, 'dev', '--data', data);
  const storedBytes = () => fs.statSync(path.join(data, 'casework.db')).size;
  return { engine, began, storedBytes, settle: () => sys.stop(engine) };
}

export async function start({ variant, onWaiting }) {
  const env = { ...process.env, ...(process.env.GUARDED ? await guards() : {}) };
  const launch = (listen, ...args) => sys.launch('casework', binary, [...args, '--listen', listen], { env });
  const address = await freeAddress();
  const { began, ...server } = await (variant === 'split' ? startSplit : startDev)(address, launch);
  await sys.retry(() => fetch(`http://${address}/readyz`));

  const metadata = callMetadata();
  const unary = (Client, method) => {
    const client = new Client(address, credentials.createInsecure(), CHANNEL);
    return (request) =>
      new Promise((resolve, reject) => client[method](request, metadata, (error, reply) => (error ? reject(error) : resolve(reply))));
  };
  const publish = unary(WorkflowServiceClient, 'publishWorkflow');
  await publish({ definition: json(line('steps', step('one'), step('two'), step('three'))), validateOnly: false });
  await publish({ definition: json(line('approval', step('request'), decide, step('carry-out', decision))), validateOnly: false });
  const worker = await sys.launchWorker('casework-worker.mjs', [address], onWaiting);

  const [startCase, getCase] = ['startCase', 'getCase'].map((method) => unary(CaseServiceClient, method));
  const answerTask = unary(TaskServiceClient, 'answerTask');
  const begin = (workflowId, value, wait) => startCase(StartCaseRequest.create({ workflowId, caseId: value.id, input: json({ value }), wait }));
  const resultOf = ({ view, context }) => (view.outcome ? JSON.parse(context.text).value : null);
  const questions = new Map();

  return {
    ...server,
    engineRole: 'server',
    worker,
    startupMs: performance.now() - began,
    steps: async (input) => resultOf(await begin('steps', input, WAIT)),
    startApproval: (input) => begin('approval', input),
    async read(caseId) {
      const question = (await getCase(GetCaseRequest.create({ caseId }))).view.blockingInteraction;
      questions.set(caseId, question);
      return question && { stage: 'waiting', ...JSON.parse(question.inputs.text) };
    },
    decide(caseId, values) {
      const { taskId, etag } = questions.get(caseId);
      questions.delete(caseId);
      return answerTask(AnswerTaskRequest.create({ taskId, etag, values: json(values) }));
    },
    result: async (caseId) => resultOf(await getCase(GetCaseRequest.create({ caseId, wait: WAIT }))),
  };
}
