// The API key of a GUARDED run, which the driver leaves in the environment for its worker.
import { Metadata } from '@grpc/grpc-js';

export function callMetadata() {
  const metadata = new Metadata();
  if (process.env.BENCH_KEY) metadata.set('authorization', `Bearer ${process.env.BENCH_KEY}`);
  return metadata;
}
