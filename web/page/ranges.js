// Ranges of time, and how the address holds them.
import { addressValue } from "../viewer/address.js";

/**
 * @typedef {{since: number, until: number}} TimeRange in Unix milliseconds
 * @typedef {"" | "base_" | "view_"} RangeRole the prefix of its keys: the selection, the baseline or the timeline
 */

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** @type {Record<string, number | undefined>} */
export const SPANS = { "15m": 15 * MINUTE, "1h": HOUR, "6h": 6 * HOUR, "24h": DAY, "7d": 7 * DAY, all: Infinity };
const DEFAULT_SPAN = "1h";

/**
 * @param {RangeRole} role
 * @returns {TimeRange | null}
 */
export function addressRange(role) {
    const [since, until] = ["since", "until"].map((end) => Date.parse(addressValue(role + end)));
    return since < until ? { since, until } : null;
}

/**
 * A range as keys of the address or of a query, in whole seconds. Null gives the keys that remove it.
 * @param {RangeRole} role
 * @param {TimeRange | null} range
 * @returns {Record<string, string>}
 */
export function rangeKeys(role, range) {
    if (!range) return { [`${role}since`]: "", [`${role}until`]: "" };
    const since = Math.round(range.since / SECOND);
    const until = Math.max(Math.round(range.until / SECOND), since + 1);
    const text = (/** @type {number} */ seconds) => new Date(seconds * SECOND).toISOString().replace(".000", "");
    return { [`${role}since`]: text(since), [`${role}until`]: text(until) };
}

/** A key of SPANS, or "" where the timeline is zoomed to a fixed range. */
export function chosenSpan() {
    if (addressRange("view_")) return "";
    return Object.hasOwn(SPANS, addressValue("last")) ? addressValue("last") : DEFAULT_SPAN;
}

/**
 * What the timeline shows: the chosen span up to the service's newest window, widened to hold the chosen ranges.
 * @param {import("./api.js").Service} service
 * @returns {TimeRange}
 */
export function viewRange({ first_ms, last_ms }) {
    const fixed = addressRange("view_");
    if (fixed) return fixed;
    const chosen = [addressRange(""), addressRange("base_")].filter((range) => range !== null);
    const since = Math.min(last_ms - (SPANS[chosenSpan()] ?? HOUR), ...chosen.map((range) => range.since));
    return {
        since: Math.floor(Math.max(since, first_ms) / SECOND) * SECOND,
        until: Math.ceil(last_ms / SECOND) * SECOND,
    };
}
