// The part of the URL after `#`, such as `#clients/key-123` or `#traffic?last=1h`. It never reaches a server's log.

/**
 * @typedef {object} Address
 * @property {string} view
 * @property {string} item What the view shows, such as a client's id. It may be empty.
 * @property {URLSearchParams} query
 */

/** @typedef {Record<string, string | number | undefined>} Query */

/** @returns {Address} */
export function currentAddress() {
  const [, view, item = "", query = ""] = location.hash.match(/^#?([^/?]*)(?:\/([^?]*))?(?:\?(.*))?$/) ?? [];
  return { view, item: decodeLeniently(item), query: new URLSearchParams(query) };
}

/** @param {string} text */
export function decodeLeniently(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/**
 * A query with its `?`. Empty values are left out.
 * @param {Query} query
 */
export function queryString(query) {
  const pairs = [];
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined && value !== "") {
      pairs.push(`${name}=${encodeURIComponent(value)}`);
    }
  }
  return pairs.length > 0 ? `?${pairs.join("&")}` : "";
}

/** @param {string} id */
export function clientAddress(id) {
  return `#clients/${encodeURIComponent(id)}`;
}

/**
 * Puts a view's filters in the URL, without opening the view again.
 * @param {Query} query
 */
export function rememberQuery(query) {
  const [path] = location.hash.split("?");
  history.replaceState(null, "", `${path || "#"}${queryString(query)}`);
}
