// The first page: every service, with its findings.
import { addressValue, addressWith } from "../viewer/address.js";
import { element, refill } from "../viewer/dom.js";
import { formatMoment, formatNumber, formatValue } from "../viewer/units.js";
import { Loader } from "./api.js";
import { FINDINGS_MAX_AGE, checkedFold, findingRow } from "./findings.js";
import { chosenSpan } from "./ranges.js";

/**
 * @typedef {import("./api.js").Service} Service
 * @typedef {import("./findings.js").Finding} Finding
 * @typedef {import("./vitals_panel.js").ProcessRow} ProcessRow
 */

const MOST_FINDINGS_OF_A_SERVICE = 5;
const RECENT_VITALS = "2m";

/** @param {ProcessRow[]} processes those that run */
function recentFigures(processes) {
    const sum = (/** @type {string} */ name, /** @type {"mean" | "last"} */ figure) =>
        processes.reduce((total, { series }) => total + (series[name]?.[figure] ?? 0), 0);
    const [memory, requests] = [sum("resident_bytes", "last"), sum("requests_per_second", "mean")];
    if (memory === 0) return [];
    return [`${formatNumber(sum("cpu_cores", "mean"))} cores`, formatValue(memory, "bytes"),
        ...(requests > 0 ? [`${formatNumber(requests)} requests/s`] : [])];
}

export class Overview {
    #cards = element("div", { class: "cards" });
    #checked = element("details");
    element = element("section", { id: "overview", "aria-label": "Services", hidden: "" }, this.#cards,
        element("div", { class: "folds" }, this.#checked));

    /** @type {import("./page.js").Fleet} */
    #fleet = { services: [], followed: null };
    /** @type {import("./findings.js").FindingsData | null} */
    #found = null;
    #foundSpan = "";
    /** @type {ProcessRow[]} */
    #processes = [];
    /** @type {Loader<import("./findings.js").FindingsData>} */
    #findingsLoader = new Loader("history/findings", (data) => {
        this.#found = data;
        this.#draw();
    }, { waiting: this.element, isQuiet: true });
    /** @type {Loader<import("./vitals_panel.js").VitalsData>} */
    #vitalsLoader = new Loader("history/vitals", (data) => {
        this.#processes = data?.processes.filter(({ exit }) => !exit) ?? [];
        this.#draw();
    });

    get findings() {
        return this.#found?.findings ?? [];
    }

    hide() {
        this.element.hidden = true;
        this.#findingsLoader.forget();
        this.#vitalsLoader.forget();
    }

    /** @param {import("./page.js").Fleet} fleet */
    show(fleet) {
        this.#fleet = fleet;
        this.element.hidden = false;
        if (this.#foundSpan !== chosenSpan()) this.#found = null;
        this.#foundSpan = chosenSpan();
        const first = new Date(Math.min(Date.now(), ...fleet.services.map(({ first_ms }) => first_ms)) - 1);
        this.#vitalsLoader.load({ since: RECENT_VITALS }, { maxAge: FINDINGS_MAX_AGE });
        this.#findingsLoader.load({ since: chosenSpan() === "all" ? first.toISOString() : chosenSpan() },
            { maxAge: FINDINGS_MAX_AGE });
        this.#draw();
    }

    /** The service of the weightiest finding comes first. A process can have one and never close a window. */
    #draw() {
        if (this.element.hidden) return;
        const isFollowed = (/** @type {Service} */ { name }) => Number(this.#fleet.followed?.includes(name));
        const services = this.#fleet.services.toSorted((a, b) => isFollowed(b) - isFollowed(a));
        const names = new Set([...this.findings.map(({ service }) => service), ...services.map(({ name }) => name)]);
        refill(this.#cards, ...[...names].map((name) => this.#card(name)));
        const { problem } = this.#findingsLoader;
        this.#checked.hidden = !this.#found && !problem;
        refill(this.#checked, ...checkedFold("What was checked", this.#found, problem));
    }

    /** @param {string} name */
    #card(name) {
        const service = this.#fleet.services.find((one) => one.name === name);
        const findings = this.findings.filter((finding) => finding.service === name);
        const last = findings.length > 0 ? chosenSpan() : addressValue("last");
        const href = addressWith({ service: name, last, theme: addressValue("theme") }, "");
        const unlisted = findings.length - MOST_FINDINGS_OF_A_SERVICE;
        const isWaiting = this.element.getAttribute("aria-busy") === "true";
        const verdict = this.#found ? "Nothing found" : isWaiting ? "Checking…" : "Not checked";
        return element("article", { class: "panel" },
            element("a", { class: "service", href }, element("h2", {}, name),
                element("span", {}, this.#state(name, service)), element("span", { class: "spacer" }),
                findings.length > 0 ? null : element("span", { class: this.#found ? "healthy" : "" }, verdict)),
            ...findings.slice(0, MOST_FINDINGS_OF_A_SERVICE).map((finding) => findingRow(finding, service, true)),
            unlisted > 0 ? element("a", { class: "more", href }, `and ${formatNumber(unlisted)} more`) : null);
    }

    /**
     * @param {string} name
     * @param {Service | undefined} service
     */
    #state(name, service) {
        if (!this.#fleet.followed) return "";
        const count = this.#fleet.followed.filter((one) => one === name).length;
        if (count === 0) return service ? `stopped; last seen ${formatMoment(service.last_ms)}` : "stopped";
        const figures = recentFigures(this.#processes.filter((process) => process.service === name));
        return [count === 1 ? "1 process" : `${formatNumber(count)} processes`, ...figures].join(" · ");
    }
}
