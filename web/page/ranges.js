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
const SERVICE_SPAN = "1h";
const OVERVIEW_SPAN = "24h";

/**
 * @param {RangeRole} role
 * @returns {TimeRange | null}
 */
export function addressRange(role) {
    const [since, until] = ["since", "until"].map((end) => parseDate(addressValue(role + end)));
    return since < until ? { since, until } : null;
}

/**
 * NaN for what is no date. Browsers find one in nearly any text, so a year is required.
 * @param {string} text
 */
export function parseDate(text) {
    return /\b\d{4}\b/.test(text) ? Date.parse(text) : NaN;
}

/**
 * @param {TimeRange} a
 * @param {TimeRange} b
 * @returns {number} the time that they share
 */
export function overlap(a, b) {
    return Math.max(0, Math.min(a.until, b.until) - Math.max(a.since, b.since));
}

/**
 * The whole seconds that hold a range.
 * @param {number} since
 * @param {number} until
 * @returns {TimeRange}
 */
export function wholeSeconds(since, until) {
    return { since: Math.floor(since / SECOND) * SECOND, until: Math.ceil(until / SECOND) * SECOND };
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

export const NO_RANGES = { ...rangeKeys("", null), ...rangeKeys("base_", null), ...rangeKeys("view_", null), edit: "" };

/** A key of SPANS. */
export function chosenSpan() {
    if (Object.hasOwn(SPANS, addressValue("last"))) return addressValue("last");
    return addressValue("service") ? SERVICE_SPAN : OVERVIEW_SPAN;
}

/**
 * The chosen span up to the service's newest window, widened to hold the chosen ranges.
 * @param {import("./api.js").Service} service
 */
export function spanRange({ first_ms, last_ms }) {
    const chosen = [addressRange(""), addressRange("base_"), addressRange("view_")].filter((range) => range !== null);
    const since = Math.min(last_ms - (SPANS[chosenSpan()] ?? HOUR), ...chosen.map((range) => range.since));
    return wholeSeconds(Math.max(since, first_ms), last_ms);
}

/**
 * What the timeline shows.
 * @param {import("./api.js").Service} service
 */
export function viewRange(service) {
    return addressRange("view_") ?? spanRange(service);
}

/**
 * @param {import("./api.js").TimelineData} data
 * @param {string} type
 * @returns {TimeRange[]} the stretches of the timeline that have a profile of the type
 */
export function recordedRanges(data, type) {
    return (data.recorded[type] ?? []).map(([since, until]) => ({ since, until }));
}
