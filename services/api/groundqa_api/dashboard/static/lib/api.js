// Requests to the API, and its problem documents as errors.

import { checkConnection, connection } from "./connection.js";

const SUSPICIOUS_MS = 5000;
const READ_PATIENCE_MS = 120_000;
const FROM_THIS_PAGE = ["X-Requested-With", "GroundQA"];
const AS_JSON = ["Content-Type", "application/json"];
// Work that takes longer than this is answered as under way, and its page shows the progress.
const BRIEFLY = ["Prefer", "wait=5"];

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
    headers: { ...Object.fromEntries([FROM_THIS_PAGE, AS_JSON, BRIEFLY]), ...headers },
    body: JSON.stringify(json),
  })
    .catch(lost)
    .finally(() => clearTimeout(slow));
  if (!response.ok) throw failure(response.status, await response.text().catch(lost));
  return response;
}

export const get = (path, parameters) => send("GET", url(path, parameters));

/** Resolves to the answer's JSON. */
export async function send(method, path, json, headers) {
  const signal = method === "GET" ? AbortSignal.timeout(READ_PATIENCE_MS) : undefined;
  const response = await request(method, path, { json, headers, signal });
  return response.status === 204 ? null : response.json().catch(lost);
}

/** Resolves to an SVG as an element. Only the browser may parse it: no string becomes markup. */
export async function getDrawing(path) {
  const transfer = new XMLHttpRequest();
  transfer.open("GET", path);
  transfer.timeout = READ_PATIENCE_MS;
  transfer.send();
  await new Promise((ended) => (transfer.onloadend = ended));
  if (!transfer.responseXML) throw failure(transfer.status, transfer.responseText);
  return transfer.responseXML.documentElement;
}

/** Send a file or a form. Unlike `fetch`, this can tell how much has gone. */
export async function upload(method, path, body, onProgress, signal) {
  const transfer = new XMLHttpRequest();
  const warn = (event) => event.preventDefault();
  transfer.open(method, path);
  transfer.setRequestHeader(...FROM_THIS_PAGE);
  transfer.setRequestHeader(...BRIEFLY);
  if (body instanceof Blob) transfer.setRequestHeader("Content-Type", "application/octet-stream");
  transfer.upload.onprogress = ({ loaded, total }) => onProgress(loaded / (total || 1));
  addEventListener("beforeunload", warn);
  signal?.addEventListener("abort", () => transfer.abort());
  transfer.send(body);
  await new Promise((ended) => (transfer.onloadend = ended));
  removeEventListener("beforeunload", warn);
  const { status, responseText } = transfer;
  if (!status && signal?.aborted) throw new Error("the upload was cancelled");
  if (status < 200 || status >= 300) throw failure(status, responseText);
  return JSON.parse(responseText);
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
