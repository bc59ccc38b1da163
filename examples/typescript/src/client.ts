// A transport to Casework, and the field errors of a refusal.

import { setTimeout as sleep } from "node:timers/promises";
import { Code, ConnectError, type Interceptor, type Transport } from "@connectrpc/connect";
import { createGrpcTransport } from "@connectrpc/connect-node";
import { type BadRequest_FieldViolation, BadRequestSchema } from "./gen/google/rpc/error_details_pb.js";

/** Milliseconds for a call, beyond any wait that it asks for. */
export const DEADLINE = 10_000;

const ATTEMPTS = 5;
const RETRYABLE = [Code.Unavailable, Code.Unknown, Code.ResourceExhausted];

/** Sends the same message again, request id included, so a command that did commit is not applied twice. */
const retry: Interceptor = (next) => async (request) => {
  for (let attempt = 1; ; attempt++) {
    try {
      return await next(request);
    } catch (error) {
      if (request.stream || attempt === ATTEMPTS || !RETRYABLE.includes(ConnectError.from(error).code)) throw error;
      await sleep(Math.random() * 200 * 2 ** attempt, undefined, { signal: request.signal });
    }
  }
};

export function connect(baseUrl: string, token?: string, traceparent?: string): Transport {
  const identify: Interceptor = (next) => (request) => {
    if (token) request.header.set("authorization", `Bearer ${token}`);
    if (traceparent) request.header.set("traceparent", traceparent);
    return next(request);
  };
  return createGrpcTransport({ baseUrl, interceptors: [identify, retry] });
}

/** Empty unless the call was refused as `validation_failed`. */
export function fieldErrors(error: unknown): BadRequest_FieldViolation[] {
  return ConnectError.from(error)
    .findDetails(BadRequestSchema)
    .flatMap((detail) => detail.fieldViolations);
}
