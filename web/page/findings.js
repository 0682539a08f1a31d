// How a finding is shown, and the link to its evidence.
import { addressValue, addressWith } from "../viewer/address.js";
import { element } from "../viewer/dom.js";
import { formatRange } from "../viewer/units.js";
import { MINUTE, SECOND, chosenSpan, rangeKeys, spanRange, wholeSeconds } from "./ranges.js";

/**
 * @typedef {import("./api.js").Service} Service
 *
 * @typedef {object} Finding
 * @property {string} kind
 * @property {string} title
 * @property {string} service
 * @property {number | null} pid
 * @property {string | null} pod
 * @property {number} since_ms
 * @property {number} until_ms
 * @property {boolean} is_open
 * @property {boolean} is_suspected
 * @property {string} summary
 * @property {string[]} evidence
 * @property {string} remedy
 * @property {string} command
 * @property {string | null} [method]
 * @property {string | null} [file]
 * @property {number | null} [line]
 * @property {number | null} [last_line]
 * @property {{type: string, since_ms: number, until_ms: number} | null} [profile]
 *
 * @typedef {{findings: Finding[], checked: string[]}} FindingsData
 */

/** They are costly to work out, so they are asked for less often than the rest. */
export const FINDINGS_MAX_AGE = 20 * SECOND;
const LEAST_CONTEXT = 5 * MINUTE;

/**
 * A finding's ends move as it goes on, and with the range asked for. So the address names its kind, its process and a
 * moment in it.
 * @param {Finding} finding
 */
function findingKey({ kind, pid, since_ms, until_ms }) {
    return `${kind}.${pid ?? 0}.${Math.round((since_ms + until_ms) / 2)}`;
}

/** @param {Finding} finding */
export function isChosenFinding({ service, kind, pid, since_ms, until_ms }) {
    const [wantedKind, wantedPid, moment] = addressValue("finding").split(".");
    return service === addressValue("service") && kind === wantedKind && (pid ?? 0) === Number(wantedPid) &&
        since_ms <= Number(moment) && Number(moment) <= until_ms;
}

/**
 * A timeline on which the finding can be seen with what led up to it; null where the whole span will do.
 * @param {Finding} finding
 * @param {Service} service
 */
function viewAround({ since_ms, until_ms }, service) {
    const margin = Math.max(2 * (until_ms - since_ms), LEAST_CONTEXT);
    const span = spanRange(service);
    const view = wholeSeconds(Math.max(since_ms - margin, service.first_ms), Math.min(until_ms + margin, span.until));
    return view.since < view.until && view.until - view.since < (span.until - span.since) / 2 ? view : null;
}

/** @param {Finding} finding */
function linesOf({ line, last_line }) {
    return [line, last_line].filter(Boolean).join("-");
}

/**
 * An exit keeps all processes in view, since it may be one of a loop.
 * @param {Finding} finding
 * @param {Service | undefined} service
 */
function findingLink(finding, service) {
    const { since_ms, until_ms } = finding.profile ?? finding;
    const type = finding.profile?.type ?? "";
    const method = (type && finding.method) || "";
    return addressWith({
        service: finding.service, last: chosenSpan(), finding: findingKey(finding),
        where: finding.pid && finding.kind !== "exit" ? `pid=${finding.pid}` : "",
        type, ...rangeKeys("", wholeSeconds(since_ms, until_ms)),
        ...rangeKeys("view_", service ? viewAround(finding, service) : null),
        method, line: method && linesOf(finding), growth: type === "heap" ? "1" : "",
        theme: addressValue("theme"), lanes: addressValue("lanes"),
    }, "");
}

/** @param {Finding} finding */
function findingStyle(finding) {
    return `finding${finding.is_suspected ? " suspected" : ""}${isChosenFinding(finding) ? " chosen" : ""}`;
}

/**
 * @param {Finding} finding
 * @param {Service | undefined} service
 * @returns {import("./marks.js").Mark}
 */
export function findingMark(finding, service) {
    const end = (service?.last_ms ?? Infinity) - 1; // a process ends after its last window
    return {
        since: Math.min(finding.since_ms, end), until: Math.max(finding.until_ms, finding.since_ms + 1),
        kind: finding.kind, text: finding.title, href: findingLink(finding, service), style: findingStyle(finding),
    };
}

/** @param {Finding} finding */
function findingHeadline(finding) {
    const { kind, title, is_open, is_suspected, pid, pod, since_ms, until_ms, method, file } = finding;
    const place = file ? ` (${file.split(/[/\\]/).at(-1)}:${linesOf(finding)})` : "";
    const when = [formatRange(since_ms, until_ms), pid && `pid ${pid}`, pod && `pod ${pod}`].filter(Boolean);
    return element("span", { class: "headline" },
        element("strong", {}, title),
        is_suspected ? element("span", { class: "badge" }, "suspected") : null,
        is_open && kind !== "exit" ? element("span", { class: "badge open" }, "still going on") : null,
        method ? element("code", {}, method + place) : null,
        element("span", { class: "when" }, when.join(", ")));
}

/**
 * @param {Finding} finding
 * @param {Service | undefined} service
 * @param {boolean} withSummary
 */
export function findingRow(finding, service, withSummary) {
    const attributes = { id: `finding-${findingKey(finding)}`, class: findingStyle(finding) };
    return element("a", { ...attributes, href: findingLink(finding, service) }, findingHeadline(finding),
        withSummary ? element("span", { class: "summary" }, finding.summary) : null);
}

/** @param {Finding} finding */
export function findingDetails(finding) {
    const close = { href: addressWith({ finding: "" }), class: "close", "aria-label": "Close the finding" };
    return element("div", { class: findingStyle(finding) },
        element("a", close, "×"), findingHeadline(finding),
        element("p", {}, finding.summary),
        element("ul", {}, ...finding.evidence.map((text) => element("li", {}, text))),
        element("p", {}, element("b", {}, finding.is_suspected ? "Next step: " : "What to do: "), finding.remedy),
        finding.command ? element("code", { class: "command" }, finding.command) : null);
}

/**
 * @param {string} title
 * @param {FindingsData | null} data
 * @param {string} problem why there is no data
 */
export function checkedFold(title, data, problem) {
    const items = (data?.checked ?? [problem]).map((text) => element("li", {}, text));
    return [element("summary", {}, data ? title : "Findings could not be loaded"), element("ul", {}, ...items)];
}
