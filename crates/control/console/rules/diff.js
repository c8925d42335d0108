// Finds the lines that differ between two texts, by Myers's algorithm.

/**
 * @typedef {object} Change
 * @property {number} start The index of the first old line that is replaced.
 * @property {number} end The index after the last.
 * @property {string[]} lines What replaces them.
 */

/** Memory grows with its square. Past it the diff is still right, but it is one large change. */
const MAX_EDITS = 2000;

/**
 * @param {string[]} before
 * @param {string[]} after
 * @returns {Change[]} In order, with at least one unchanged line between each two.
 */
export function diffLines(before, after) {
  const rounds = search(before, after);
  return rounds ? traceBack(rounds, before.length, after) : [oneChange(before, after)];
}

/**
 * Each round allows one more edit. It maps each diagonal (old index minus new index) to the furthest old index reached.
 * @param {string[]} before
 * @param {string[]} after
 */
function search(before, after) {
  /** @type {Map<number, number>[]} */
  const rounds = [];
  for (let edits = 0; edits <= MAX_EDITS; edits++) {
    const round = new Map();
    for (let diagonal = -edits; diagonal <= edits; diagonal += 2) {
      let index = edits === 0 ? 0 : bestEdit(rounds[edits - 1], diagonal).to;
      while (index < before.length && before[index] === after[index - diagonal]) {
        index++;
      }
      round.set(diagonal, index);
      if (index === before.length && index - diagonal === after.length) {
        return [...rounds, round];
      }
    }
    rounds.push(round);
  }
  return undefined;
}

/**
 * The insertion or deletion that gets furthest on a diagonal, with the old indexes before and after it.
 * @param {Map<number, number>} previousRound
 * @param {number} diagonal
 */
function bestEdit(previousRound, diagonal) {
  const beforeInsertion = previousRound.get(diagonal + 1) ?? -1;
  const beforeDeletion = previousRound.get(diagonal - 1) ?? -1;
  if (beforeInsertion > beforeDeletion) {
    return { isInsertion: true, from: beforeInsertion, to: beforeInsertion };
  }
  return { isInsertion: false, from: beforeDeletion, to: beforeDeletion + 1 };
}

/**
 * @param {Map<number, number>[]} rounds
 * @param {number} oldLength
 * @param {string[]} after
 */
function traceBack(rounds, oldLength, after) {
  /** @type {Change[]} */
  const changes = [];
  let diagonal = oldLength - after.length;
  for (let edits = rounds.length - 1; edits > 0; edits--) {
    const { isInsertion, from, to } = bestEdit(rounds[edits - 1], diagonal);
    diagonal += isInsertion ? 1 : -1;
    if (changes[0]?.start !== to) {
      changes.unshift({ start: to, end: to, lines: [] });
    }
    changes[0].start = from;
    if (isInsertion) {
      changes[0].lines.unshift(after[from - diagonal]);
    }
  }
  return changes;
}

/**
 * @param {string[]} before
 * @param {string[]} after
 */
function oneChange(before, after) {
  const shorter = Math.min(before.length, after.length);
  let head = 0;
  while (head < shorter && before[head] === after[head]) {
    head++;
  }
  let tail = 0;
  while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) {
    tail++;
  }
  return { start: head, end: before.length - tail, lines: after.slice(head, after.length - tail) };
}
