// The routes that the console calls.

/** @import { Query } from "../address.js" */
/** @import * as Reply from "./replies.js" */
/** @import { RequestOptions } from "./request.js" */

import { queryString } from "../address.js";
import { refreshAll } from "./poller.js";
import { NoAnswer, request } from "./request.js";

const WRITE_TIMEOUT_MS = 30_000;
const FILE_TIMEOUT_MS = 600_000;

/**
 * @param {string} method
 * @param {string} path
 * @param {RequestOptions} options
 */
async function read(method, path, options) {
  const { text } = await request(method, path, options);
  return JSON.parse(text);
}

/**
 * Whatever the outcome, the page then shows what the service has.
 * @param {string} method
 * @param {string} path
 * @param {RequestOptions} options
 */
async function write(method, path, options) {
  try {
    const { text } = await request(method, path, { timeoutMs: WRITE_TIMEOUT_MS, ...options });
    return text ? JSON.parse(text) : {};
  } catch (error) {
    if (error instanceof NoAnswer) {
      throw new NoAnswer(`${error.message} The change may or may not have been made.`);
    }
    throw error;
  } finally {
    refreshAll();
  }
}

/** @param {string} name */
function segment(name) {
  // A browser resolves these even when they are encoded, and would call another route.
  if (name === "." || name === "..") {
    throw new Error(`A browser cannot put "${name}" in a URL.`);
  }
  return encodeURIComponent(name);
}

/**
 * @param {string | undefined} etag
 * @returns {Record<string, string>}
 */
function ifMatch(etag) {
  return etag === undefined ? {} : { "if-match": etag };
}

/** @typedef {{ id: string, etag?: string }} ClientRef With an ETag, a write is refused if the client has changed. */

/** @type {(options: RequestOptions) => Promise<Reply.Me>} */
export const getMe = (options) => read("GET", "me", options);

/** @type {(query: Query, signal: AbortSignal) => Promise<Reply.Traffic>} */
export const getTraffic = (query, signal) => read("GET", `traffic${queryString(query)}`, { signal });

/** @type {(query: Query, signal: AbortSignal) => Promise<Reply.Denials>} */
export const getDenials = (query, signal) => read("GET", `denials${queryString(query)}`, { signal });

/** @type {(signal?: AbortSignal) => Promise<Reply.Gateways>} */
export const getGateways = (signal) => read("GET", "gateways", { signal });

/** @type {(query: Query, signal: AbortSignal) => Promise<Reply.AuditPage>} */
export const getAudit = (query, signal) => read("GET", `audit${queryString(query)}`, { signal });

/** @type {(query: Query, signal: AbortSignal) => Promise<Reply.ClientPage>} */
export const listClients = (query, signal) => read("GET", `clients${queryString(query)}`, { signal });

/** @param {Query} query */
export async function exportClients(query) {
  const options = { headers: { accept: "text/csv" }, timeoutMs: FILE_TIMEOUT_MS };
  const { text } = await request("GET", `clients${queryString(query)}`, options);
  return text;
}

/** @type {(file: Blob, query: Query) => Promise<Reply.ImportSummary>} */
export const importClients = (file, query) =>
  write("POST", `clients${queryString(query)}`, { body: file, timeoutMs: FILE_TIMEOUT_MS });

/** @type {(id: string, signal?: AbortSignal) => Promise<Reply.ClientDetails>} */
export const getClient = async (id, signal) => read("GET", `clients/${segment(id)}/details`, { signal });

/** @type {(id: string, signal: AbortSignal) => Promise<Reply.Usage>} */
export const getUsage = async (id, signal) => read("GET", `clients/${segment(id)}/usage`, { signal });

/** @type {(client: ClientRef, plan: Reply.Plan) => Promise<Reply.Plan & Reply.Warned>} */
export const putPlan = ({ id, etag }, plan) =>
  write("PUT", `clients/${segment(id)}`, { json: plan, headers: ifMatch(etag) });

/** @type {(client: ClientRef) => Promise<unknown>} */
export const deletePlan = ({ id, etag }) => write("DELETE", `clients/${segment(id)}`, { headers: ifMatch(etag) });

/** @type {(client: ClientRef, rule: string, override: Reply.Override) => Promise<Reply.Override & Reply.Warned>} */
export const putOverride = ({ id, etag }, rule, override) =>
  write("PUT", `clients/${segment(id)}/overrides/${segment(rule)}`, { json: override, headers: ifMatch(etag) });

/** @type {(client: ClientRef, rule: string) => Promise<unknown>} */
export const deleteOverride = ({ id, etag }, rule) =>
  write("DELETE", `clients/${segment(id)}/overrides/${segment(rule)}`, { headers: ifMatch(etag) });

/** @type {(client: ClientRef, block: { for?: string, reason?: string }) => Promise<Reply.Block & Reply.Warned>} */
export const putBlock = ({ id, etag }, block) =>
  write("PUT", `clients/${segment(id)}/block`, { json: block, headers: ifMatch(etag) });

/** @type {(client: ClientRef) => Promise<unknown>} */
export const deleteBlock = ({ id, etag }) =>
  write("DELETE", `clients/${segment(id)}/block`, { headers: ifMatch(etag) });

/** @type {(client: ClientRef, rule?: string) => Promise<Reply.ResetResult>} */
export const resetClient = ({ id, etag }, rule) =>
  write("POST", `clients/${segment(id)}/reset`, { json: { rule }, headers: ifMatch(etag) });

/**
 * The rules in force. The text, which may be large, is sent only if it is not the known version's.
 * @param {Reply.RulesFile | undefined} known
 * @param {AbortSignal} signal
 * @returns {Promise<Reply.RulesFile>}
 */
export async function getRules(known, signal) {
  const headers = known && { "if-none-match": `"${known.version}"` };
  const reply = await request("GET", "rules", { headers, signal });
  if (known && reply.status === 304) {
    return known;
  }
  // A proxy that compresses may add to an ETag.
  const version = Number(reply.headers.get("etag")?.match(/\d+/)?.[0]);
  return { version, text: withUnixLines(reply.text) };
}

/**
 * @param {number} version
 * @returns {Promise<Reply.RulesFile>}
 */
export async function getVersion(version) {
  const { text } = await request("GET", `rules/versions/${version}`, {});
  return { version, text: withUnixLines(text) };
}

/**
 * A textarea does the same, so a file from Windows would otherwise look edited.
 * @param {string} text
 */
function withUnixLines(text) {
  return text.replace(/\r\n?/g, "\n");
}

/** @type {(signal: AbortSignal) => Promise<Reply.Version[]>} */
export const listVersions = (signal) => read("GET", "rules/versions", { signal });

/** @type {(text: string) => Promise<Reply.DryRun>} */
export const dryRun = (text) => read("POST", "rules/dry-run", { body: text, timeoutMs: WRITE_TIMEOUT_MS });

/** @type {(text: string, replaces: number) => Promise<Reply.Version>} */
export const putRules = (text, replaces) => write("PUT", "rules", { body: text, headers: ifMatch(`"${replaces}"`) });

/** @type {(version: number, replaces: number) => Promise<Reply.Version>} */
export const restoreRules = (version, replaces) =>
  write("POST", `rules/versions/${version}/restore`, { headers: ifMatch(`"${replaces}"`) });

/** @type {(question: object) => Promise<Reply.Explanation>} */
export const explain = (question) => read("POST", "rules/explain", { json: question });

/** @type {(signal: AbortSignal) => Promise<Reply.Store>} */
export const getStore = (signal) => read("GET", "store", { signal });

/** @typedef {{ key: string } | { encoded_key: string }} KeyRef A key that is not text is percent-encoded. */

/** @type {(key: KeyRef, signal: AbortSignal) => Promise<{ keys: Reply.StoredKey[] }>} */
export const lookUpKey = (key, signal) => read("POST", "store/lookup", { json: key, signal });

/** @type {(action: "reset" | "ban" | "unban", key: KeyRef & { for?: string }) => Promise<unknown>} */
export const changeKey = (action, key) => write("POST", `store/${action}`, { json: key });
