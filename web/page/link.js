// Reads a link that a person or an alert has written, and says what in it cannot be followed.
import { addressValue } from "../viewer/address.js";
import { formatRange } from "../viewer/units.js";
import { DAY, HOUR, MINUTE, SECOND, SPANS, addressRange, overlap, parseDate, rangeKeys } from "./ranges.js";

/** @typedef {import("./api.js").Service} Service */

/** @type {import("./ranges.js").RangeRole[]} */
const RANGE_ROLES = ["", "base_", "view_"];
/** @type {Record<string, number>} */
const TIME_UNITS = { s: SECOND, m: MINUTE, h: HOUR, d: DAY };
/** A link with one of these and no service means the service with the newest history. */
const PROFILE_KEYS = ["type", "since", "until", "view_since", "search", "method", "mine", "inverted", "count", "sort"];

/** @param {string} text a date, a time ago such as "15m", or Unix milliseconds */
function parseTime(text) {
    const ago = /^(\d{1,6})([smhd])$/.exec(text);
    if (ago) return Date.now() - Number(ago[1]) * TIME_UNITS[ago[2]];
    if (/^\d{13}$/.test(text)) return Number(text);
    return parseDate(text.replace(/(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$/, "$1+$2")); // a bare + reads as a space
}

/**
 * A missing end has the default of the history routes.
 * @param {import("./ranges.js").RangeRole} role
 * @param {number} now
 */
function completedRange(role, now) {
    const [sinceText, untilText] = [addressValue(`${role}since`), addressValue(`${role}until`)];
    if (!sinceText && !untilText) return {};
    const selected = role === "base_" ? parseTime(addressValue("since")) : NaN;
    const until = untilText ? parseTime(untilText) : selected || now;
    const since = sinceText ? parseTime(sinceText) : until - HOUR;
    return since < until ? rangeKeys(role, { since, until }) : {};
}

/**
 * The changes that give a link the form that the page itself writes.
 * @param {Service[]} services
 * @returns {Record<string, string>}
 */
export function linkRepairs(services) {
    const newest = services.toSorted((a, b) => b.last_ms - a.last_ms).at(0);
    const lacksService = !addressValue("service") && PROFILE_KEYS.some(addressValue);
    const now = Math.max(Date.now(), newest?.last_ms ?? 0);
    return Object.assign({}, ...RANGE_ROLES.map((role) => completedRange(role, now)),
        lacksService && newest && { service: newest.name },
        addressValue("pid") && { pid: "", where: `pid=${addressValue("pid")}` });
}

/** @param {import("./ranges.js").RangeRole} role */
function rangeComplaint(role) {
    const given = [`${role}since`, `${role}until`].filter(addressValue);
    if (given.length === 0 || addressRange(role)) return "";
    const unread = given.find((key) => Number.isNaN(parseTime(addressValue(key))));
    const fault = unread ? `${unread}=${addressValue(unread)} is no time such as 2025-03-14T09:20:00Z or 15m` :
        `${role}since is not before ${role}until`;
    return `The link's range is left out: ${fault}.`;
}

/**
 * @param {Service} service
 * @returns {string} "" if the link can be followed
 */
export function linkComplaints({ name, first_ms, last_ms, types }) {
    const [type, last, range] = [addressValue("type"), addressValue("last"), addressRange("")];
    const isOutside = range && overlap(range, { since: first_ms, until: last_ms }) === 0;
    return [
        ...RANGE_ROLES.map(rangeComplaint),
        isOutside && `The selection lies outside the history of ${name}: ${formatRange(first_ms, last_ms)}.`,
        type && types.length > 0 && !types.includes(type) &&
            `The history of ${name} has no “${type}” profile, so this is “${types[0]}”. The setting “types” adds one.`,
        last && !Object.hasOwn(SPANS, last) && `last=${last} is none of ${Object.keys(SPANS).join(", ")}.`,
    ].filter(Boolean).join(" ");
}
