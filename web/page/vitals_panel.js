// The requests of the chosen range, and the processes that ended in it.
import { element, fill } from "../viewer/dom.js";
import { formatMoment, formatNumber, formatRange, formatValue } from "../viewer/units.js";

/**
 * @typedef {object} RequestRow
 * @property {"in" | "out"} direction
 * @property {string} name
 * @property {number} count
 * @property {number} errors
 * @property {number | null} p50_ms
 * @property {number | null} p99_ms
 * @property {number} estimated
 * @property {number} unfinished
 * @property {number} no_status
 * @property {number | null} oldest_seconds
 *
 * @typedef {object} ProcessRow
 * @property {string} service
 * @property {number} pid
 * @property {string | null} version
 * @property {string | null} runtime
 * @property {Record<string, string | undefined>} labels
 * @property {Record<string, {mean: number, max: number, last: number} | undefined>} series
 * @property {{at_ms: number, text: string} | null} exit
 *
 * @typedef {object} ServiceRow
 * @property {number} ended
 * @property {number} failed
 * @property {boolean} request_events_lost
 * @property {number} requests_since_ms
 * @property {number} requests_until_ms
 *
 * @typedef {object} VitalsData
 * @property {number} since_ms
 * @property {number} until_ms
 * @property {ServiceRow[]} services
 * @property {ProcessRow[]} processes
 * @property {RequestRow[]} requests
 */

const MOST_ENDS = 12;
const REQUEST_HEADINGS = ["Route, or host called", "Count", "Errors", "Median", "p99", "Longest in flight"];

/**
 * @param {number | null} milliseconds
 * @param {boolean} isLeast
 */
function requestTime(milliseconds, isLeast) {
    return milliseconds === null ? "" : `${isLeast ? "≥ " : ""}${formatValue(milliseconds * 1e6, "nanoseconds")}`;
}

/** @param {RequestRow} row */
function requestRow(row) {
    const about = row.estimated > 0 ? "~" : "";
    const cells = [
        row.direction === "out" ? `→ ${row.name}` : row.name,
        about + formatNumber(row.count),
        (row.no_status > 0 ? "≥ " : row.errors > 0 ? about : "") + formatNumber(row.errors),
        requestTime(row.p50_ms, row.unfinished > row.count / 2),
        requestTime(row.p99_ms, row.unfinished > 0),
        requestTime(row.oldest_seconds && row.oldest_seconds * 1000, false),
    ];
    return element("tr", {}, ...cells.map((text) => element("td", {}, text)));
}

/** @param {ProcessRow} process */
function endItem({ pid, version, exit }) {
    const who = version ? `pid ${pid} (${version})` : `pid ${pid}`;
    return exit && element("li", {}, `${formatMoment(exit.at_ms)}: ${who} ${exit.text}`);
}

/** Two folds, each there only if it has something. They stay open or shut as new data comes. */
export class VitalsPanel {
    #requestsTitle = element("summary");
    #requestRows = element("tbody");
    #requests = element("details", { id: "requests", hidden: "" }, this.#requestsTitle,
        element("div", {}, element("table", {},
            element("thead", {}, element("tr", {}, ...REQUEST_HEADINGS.map((text) => element("th", {}, text)))),
            this.#requestRows)));
    #endsTitle = element("summary");
    #endItems = element("ul");
    #ends = element("details", { id: "ends", hidden: "" }, this.#endsTitle, this.#endItems);
    element = element("div", { class: "folds" }, this.#requests, this.#ends);

    openRequests() {
        this.#requests.open = true;
    }

    /** @param {VitalsData | null} data */
    show(data) {
        this.element.hidden = !data;
        if (!data) return;
        const { since_ms: since, until_ms: until, services, processes, requests } = data;
        const service = services.at(0);
        const [from, to] = [service?.requests_since_ms ?? since, service?.requests_until_ms ?? until];
        const title = from === since && to === until ? "Requests" : `Requests of ${formatRange(from, to)}`;
        const stuck = requests.filter((row) => row.oldest_seconds !== null).length;
        this.#requests.hidden = requests.length === 0;
        fill(this.#requestsTitle, title, stuck > 0 ? element("b", {}, "some in flight for long") : null,
            service?.request_events_lost ? element("b", {}, "events were lost, so counts are too low") : null);
        fill(this.#requestRows, ...requests.map(requestRow));

        this.#ends.hidden = !service?.ended;
        fill(this.#endsTitle, `Processes that ended: ${formatNumber(service?.ended ?? 0)}`,
            service?.failed ? element("b", {}, `${formatNumber(service.failed)} in failure`) : null);
        fill(this.#endItems, ...processes.filter(({ exit }) => exit).slice(-MOST_ENDS).reverse().map(endItem));
    }
}
