// Requests to the API, and its problem documents as errors.

import { slowRequest } from "../parts/slow_requests.js";
import { checkConnection, connection } from "./connection.js";

const SUSPICIOUS_MS = 5000;
const READ_PATIENCE_MS = 120_000;
const FROM_THIS_PAGE = ["X-Requested-With", "GroundQA"];
const AS_JSON = ["Content-Type", "application/json"];
const STEPS = "application/x-ndjson";
const ACCEPTED = `application/json, ${STEPS}`;
const STOPPED = new Error("you stopped it, unless it was about to finish");

class ApiError extends Error {
  constructor(status, { detail, code, field, errors = [] }) {
    super(detail ?? (status ? `the server answered ${status}` : "the server cannot be reached"));
    const isUnreachable = !detail && (!status || status >= 500);
    Object.assign(this, { status, code, field, errors, isUnreachable });
  }
}

/** `path` with the parameters that have a value. */
export function url(path, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => (value ?? "") !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

export async function request(method, path, { json, headers, signal } = {}) {
  const slow = setTimeout(checkConnection, SUSPICIOUS_MS);
  const response = await fetch(path, {
    method,
    signal,
    headers: [FROM_THIS_PAGE, AS_JSON, ...Object.entries(headers ?? {})],
    body: JSON.stringify(json),
  })
    .catch(lost)
    .finally(() => clearTimeout(slow));
  if (!response.ok) throw failure(response.status, await response.text().catch(lost));
  return response;
}

export const get = (path, parameters) => send("GET", url(path, parameters));

/** Resolves to the answer's JSON. If it is slow to come, its steps are shown meanwhile. */
export async function send(method, path, json, headers) {
  const stop = new AbortController();
  // The server finishes a request that has no body, whether or not its client leaves.
  const slow = slowRequest(json !== undefined && (() => stop.abort(STOPPED)));
  const patience = method === "GET" && setTimeout(() => stop.abort(), READ_PATIENCE_MS);
  const options = { json, headers: { ...headers, Accept: ACCEPTED }, signal: stop.signal };
  try {
    const response = await request(method, path, options);
    if (response.status === 204) return null;
    if (response.headers.get("Content-Type") !== STEPS) return await response.json().catch(lost);
    clearTimeout(patience);
    const pieces = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let text = "";
    for (let piece; !(piece = await pieces.read().catch(lost)).done; ) {
      slow.show(lastLine((text += piece.value)));
    }
    return answerAfterSteps(text);
  } catch (error) {
    throw stop.signal.reason === STOPPED ? STOPPED : error;
  } finally {
    clearTimeout(patience);
    slow.end();
  }
}

/** Send a file or a form. Unlike `fetch`, this can tell how much has gone. */
export async function upload(method, path, body, onProgress, signal) {
  const transfer = new XMLHttpRequest();
  const cancel = () => transfer.abort();
  const slow = slowRequest(cancel);
  const hasSteps = () => transfer.getResponseHeader("Content-Type") === STEPS;
  const warn = (event) => event.preventDefault();
  let isCancelled = false;
  transfer.open(method, path);
  transfer.setRequestHeader(...FROM_THIS_PAGE);
  transfer.setRequestHeader("Accept", ACCEPTED);
  if (body instanceof Blob) transfer.setRequestHeader("Content-Type", "application/octet-stream");
  transfer.upload.onprogress = ({ loaded, total }) => onProgress(loaded / (total || 1));
  transfer.onprogress = () => hasSteps() && slow.show(lastLine(transfer.responseText));
  transfer.onabort = () => (isCancelled = true);
  addEventListener("beforeunload", warn);
  signal?.addEventListener("abort", cancel);
  transfer.send(body);
  await new Promise((ended) => (transfer.onloadend = ended));
  removeEventListener("beforeunload", warn);
  slow.end();
  const { status, responseText } = transfer;
  if (isCancelled) throw signal?.aborted ? new Error("the upload was cancelled") : STOPPED;
  if (hasSteps()) return answerAfterSteps(responseText);
  if (status < 200 || status >= 300) throw failure(status, responseText);
  return JSON.parse(responseText);
}

const lastLine = (text) => JSON.parse(text.split("\n").at(-2) ?? "{}");

function answerAfterSteps(text) {
  const { status = 0, body } = lastLine(text);
  if (status < 200 || status >= 300) throw failure(status, JSON.stringify(body));
  return body;
}

function lost() {
  throw failure(0, "");
}

function failure(status, text) {
  let problem = {};
  try {
    problem = JSON.parse(text) ?? {};
  } catch {
    // A proxy's own error page, or no answer at all.
  }
  const error = new ApiError(status, problem);
  if (error.isUnreachable) checkConnection();
  if (status === 401) connection.dispatchEvent(new Event("signed-out"));
  return error;
}
