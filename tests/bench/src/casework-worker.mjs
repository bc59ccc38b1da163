// Does each step as the peers' workers do: it returns the value that it was given.
import { credentials } from '@grpc/grpc-js';
import { JobServiceClient, WorkJobsRequest } from '../stubs/casework/v1/job_service.ts';
import { CHANNEL, callMetadata } from './casework-calls.mjs';

const stream = new JobServiceClient(process.argv[2], credentials.createInsecure(), CHANNEL).workJobs(callMetadata());
stream.write(WorkJobsRequest.fromPartial({ subscribe: { type: 'step', maxJobs: 1000 } }));

// An approval begins to wait when the result of its first step has committed.
const aboutToWait = new Map();

stream.on('data', ({ jobs, receipts }) => {
  const results = jobs.map(({ token, nodeId, caseId, inputs, traceparent }) => {
    if (nodeId === 'request') aboutToWait.set(token, caseId);
    const { value } = JSON.parse(inputs.text);
    return { token, output: { text: JSON.stringify({ value }) }, traceparent };
  });
  if (results.length > 0) stream.write({ results });
  for (const { token, refusal, rejection } of receipts) {
    if (refusal || rejection) throw new Error(`a result was not applied: ${refusal?.message ?? rejection}`);
    if (aboutToWait.has(token)) process.send(aboutToWait.get(token));
    aboutToWait.delete(token);
  }
});
process.send('ready');
