// What the driver and its worker share about calling Casework.
import { Metadata } from '@grpc/grpc-js';

/** Turns off the statistics and the retry buffer that grpc-js keeps for each call. */
export const CHANNEL = { 'grpc.enable_channelz': 0, 'grpc.enable_retries': 0 };

/** Has the API key of a GUARDED run, which the driver leaves in the environment for its worker. */
export function callMetadata() {
  const metadata = new Metadata();
  if (process.env.BENCH_KEY) metadata.set('authorization', `Bearer ${process.env.BENCH_KEY}`);
  return metadata;
}
