// Chooses the baseline that Compare starts with.
import { overlap, recordedRanges } from "./ranges.js";

/** @typedef {import("./ranges.js").TimeRange} TimeRange */

/** Of the selection's length. A baseline with less data is not worth having. */
const LEAST_BASELINE = 0.25;

/**
 * The time with data just before the selection, or else just after it. With neither, the selection is cut in two.
 * @param {TimeRange} range the selection
 * @param {import("./api.js").Service} service
 * @param {import("./api.js").TimelineData} data
 * @param {string} type
 * @returns {{range: TimeRange, base: TimeRange}}
 */
export function firstBaseline(range, { first_ms, last_ms }, data, type) {
    // Beyond a zoomed timeline, the history is taken to have no gaps.
    const recorded = [{ since: first_ms, until: data.since_ms }, ...recordedRanges(data, type),
        { since: data.until_ms, until: last_ms }].filter(({ since, until }) => since < until);
    const timeIn = (/** @type {TimeRange} */ part) => recorded.reduce((sum, one) => sum + overlap(one, part), 0);
    const length = range.until - range.since;
    const end = Math.min(recorded.findLast(({ since }) => since < range.since)?.until ?? first_ms, range.since);
    const start = Math.max(recorded.find(({ until }) => until > range.until)?.since ?? last_ms, range.until);
    const base = [{ since: Math.max(end - length, first_ms), until: end },
        { since: start, until: Math.min(start + length, last_ms) }]
        .find((candidate) => timeIn(candidate) > LEAST_BASELINE * timeIn(range));
    if (base) return { range, base };

    const inside = recorded.filter((one) => overlap(one, range) > 0);
    const since = Math.max(range.since, inside.at(0)?.since ?? 0);
    const until = Math.min(range.until, inside.at(-1)?.until ?? Infinity);
    return { range: { since: (since + until) / 2, until }, base: { since, until: (since + until) / 2 } };
}
