// Headers, between Node's objects and the native library's lists.

/** @import { IncomingMessage, OutgoingHttpHeader, OutgoingHttpHeaders, ServerResponse } from "node:http" */
/** @import { HeaderChanges, HeaderList } from "./addon.js" */

/** A refusal adds to these, since an earlier CORS middleware may have begun them. */
const LIST_HEADERS = ["vary", "access-control-expose-headers"];

/**
 * The request's headers as earlier middleware has left them. Node joins the values of a repeated header,
 * or keeps only the first, so those come from `rawHeaders`.
 *
 * @param {IncomingMessage} request
 */
function requestHeaders(request) {
  const sent = groupByName(request.rawHeaders ?? []);
  /** @type {HeaderList} */
  const list = [];
  for (const [name, value] of Object.entries(request.headers)) {
    const lines = sent.get(name) ?? [];
    const isAsSent = lines.length > 1 && [lines[0], lines.join(", "), lines.join("; ")].includes(String(value));
    append(list, name === ":authority" ? "host" : name, isAsSent ? lines : value);
  }
  return list;
}

/**
 * @param {OutgoingHttpHeaders | ReadonlyArray<readonly [string, string]>} headers
 */
function toList(headers) {
  /** @type {HeaderList} */
  const list = [];
  for (const [name, value] of Array.isArray(headers) ? headers : Object.entries(headers)) {
    append(list, name, value);
  }
  return list;
}

/**
 * @param {HeaderList} list
 * @param {string} name
 * @param {OutgoingHttpHeader | undefined} value
 */
function append(list, name, value) {
  if (Array.isArray(value)) {
    for (const line of value) {
      list.push(name, String(line));
    }
  } else if (value !== undefined) {
    list.push(name, String(value));
  }
}

/** @param {readonly unknown[]} list Names and values in turn. */
function groupByName(list) {
  /** @type {Map<string, string[]>} */
  const groups = new Map();
  for (let index = 0; index < list.length; index += 2) {
    const name = String(list[index]).toLowerCase();
    const lines = groups.get(name) ?? [];
    lines.push(String(list[index + 1]));
    groups.set(name, lines);
  }
  return groups;
}

/**
 * @param {IncomingMessage} request
 * @param {HeaderChanges} changes
 */
function changeRequest(request, { remove, add }) {
  for (const name of remove) {
    delete request.headers[name];
  }
  for (const [name, lines] of groupByName(add)) {
    request.headers[name] = lines.join(", ");
  }
}

/**
 * @param {ServerResponse} response
 * @param {HeaderChanges} changes
 */
function changeResponse(response, { remove, add }) {
  for (const name of remove) {
    response.removeHeader(name);
  }
  setAll(response, add);
}

/**
 * Sets the headers that were passed to `writeHead`, in any of the forms that it takes.
 *
 * @param {ServerResponse} response
 * @param {OutgoingHttpHeaders | unknown[]} headers
 */
function setHeadHeaders(response, headers) {
  if (Array.isArray(headers)) {
    const isPairs = Array.isArray(headers[0]);
    const pairs = [];
    for (let index = 0; index < headers.length; index += isPairs ? 1 : 2) {
      pairs.push(isPairs ? headers[index] : headers.slice(index, index + 2));
    }
    setAll(response, toList(/** @type {[string, string][]} */ (pairs)));
    return;
  }
  for (const [name, value] of Object.entries(headers)) {
    // Node refuses an undefined value here, as it does in `writeHead`.
    response.setHeader(name, /** @type {OutgoingHttpHeader} */ (value));
  }
}

/**
 * @param {ServerResponse} response
 * @param {HeaderList} list
 */
function setAll(response, list) {
  for (const [name, lines] of groupByName(list)) {
    response.setHeader(name, lines.length === 1 ? lines[0] : lines);
  }
}

/**
 * @param {{ getHeader(name: string): unknown, setHeader(name: string, value: string): unknown }} response
 * @param {HeaderList} headers
 */
function writeRefusalHeaders(response, headers) {
  for (const [name, lines] of groupByName(headers)) {
    const earlier = LIST_HEADERS.includes(name) ? (response.getHeader(name) ?? []) : [];
    response.setHeader(name, [...new Set([earlier, lines].flat())].join(", "));
  }
}

module.exports = { changeRequest, changeResponse, requestHeaders, setHeadHeaders, toList, writeRefusalHeaders };
