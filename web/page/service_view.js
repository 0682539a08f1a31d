// One service: keeps its findings, timeline and viewer supplied from history, as the address asks.
import { addressValue, changeAddress, isOn } from "../viewer/address.js";
import { button, element, fill, refill } from "../viewer/dom.js";
import { formatMoment } from "../viewer/units.js";
import { Viewer } from "../viewer/viewer.js";
import { adviceOn } from "./advice.js";
import { Loader, downloadProfile } from "./api.js";
import { firstBaseline } from "./baseline.js";
import { FINDINGS_MAX_AGE, findingMark } from "./findings.js";
import { FindingsPanel } from "./findings_panel.js";
import { HeldRange } from "./held_range.js";
import { VITALS_WANTED } from "./lanes.js";
import { linkComplaints } from "./link.js";
import { reportProblem } from "./problems.js";
import { ProcessChooser } from "./process_choice.js";
import { ProcessTable } from "./process_table.js";
import { downloadMenu, rangeControls } from "./range_bar.js";
import { MINUTE, SPANS, addressRange, chosenSpan, rangeKeys, spanRange, viewRange } from "./ranges.js";
import { Timeline } from "./timeline.js";
import { VitalsPanel } from "./vitals_panel.js";

/**
 * @typedef {import("./api.js").Service} Service
 * @typedef {import("./vitals_panel.js").VitalsData} VitalsData
 */

const TIMELINE_POINTS = 600;

export class ServiceView {
    chooser = new ProcessChooser();
    #stopped = element("p", { id: "stopped", class: "advice" });
    #findings = new FindingsPanel();
    #controls = element("div", { class: "ranges" });
    #timeline = new Timeline();
    #processTable = new ProcessTable();
    #vitals = new VitalsPanel();
    #history = element("section", { class: "panel", "aria-label": "History" },
        element("div", { class: "range-bar" }, this.#controls, downloadMenu((format) => this.#download(format))),
        this.#timeline.element, this.#processTable.element, this.#vitals.element);
    #advice = element("p", { id: "advice", class: "advice" });
    #lag = element("p", { id: "lag", class: "hint" });
    #viewer = new Viewer();
    element = element("div", { id: "service-view", hidden: "" }, this.#stopped, this.#findings.list, this.#history,
        this.#findings.evidence, this.#advice, this.#lag, this.#viewer.element);

    /** The service and the processes that all on show belongs to. */
    #subject = "";
    /** @type {Service | undefined} */
    #service;
    /** @type {import("./findings.js").FindingsData | null} */
    #found = null;
    /** @type {import("./findings.js").Finding[]} those of the overview, or from before the processes were chosen */
    #foundBefore = [];
    /** The finding whose evidence has been scrolled to. */
    #revealed = "";
    /** @type {import("./vitals_panel.js").ProcessRow[]} */
    #processes = [];
    /** @type {import("./api.js").Query} that of the profile on show */
    #profileQuery = {};
    #held = new HeldRange();

    /** @type {Loader<import("./api.js").TimelineData>} */
    #timelineLoader = new Loader("history/timeline", (data) => {
        if (data) this.#timeline.show(data);
        this.#draw();
    }, { waiting: this.#timeline.element });
    /** @type {Loader<import("../viewer/call_tree.js").Profile>} */
    #profileLoader = new Loader("history/profile", (profile) => {
        if (profile) this.#viewer.show(this.#service?.types ?? [], profile);
        else this.#viewer.hide();
        this.#revealEvidence();
    }, { waiting: this.#viewer.element });
    /** @type {Loader<VitalsData>} */
    #vitalsLoader = new Loader("history/vitals", (data) => {
        this.#vitals.show(data);
        if (!addressValue("where")) this.#showProcesses(data);
    });
    /** @type {Loader<VitalsData>} all of them, while only some are chosen */
    #processesLoader = new Loader("history/vitals", (data) => this.#showProcesses(data));
    /** @type {Loader<import("./findings.js").FindingsData>} */
    #findingsLoader = new Loader("history/findings", (data) => {
        this.#found = data;
        this.#draw();
    }, { isQuiet: true });

    hide() {
        this.element.hidden = this.chooser.element.hidden = true;
        this.#changeSubject("");
        reportProblem(this, "");
        reportProblem(downloadProfile, "");
    }

    /**
     * @param {import("./page.js").Fleet} fleet
     * @param {import("./findings.js").Finding[]} foundBefore
     */
    show({ services, followed }, foundBefore) {
        const [name, where] = [addressValue("service"), addressValue("where")];
        const service = services.find((one) => one.name === name);
        if (service?.name !== this.#service?.name) this.#processes = [];
        this.#service = service;
        if (JSON.stringify([name, where]) !== this.#subject) {
            this.#foundBefore = [...(this.#found?.findings ?? []), ...foundBefore];
            this.#changeSubject(JSON.stringify([name, where]));
        }
        this.element.hidden = false;
        this.#history.hidden = !service;
        reportProblem(this, service ? linkComplaints(service) : "");
        refill(this.#stopped, service && followed && !followed.includes(name) ?
            `${name} has stopped, or is no longer followed. Its history ends ${formatMoment(service.last_ms)}.` : null);
        if (service) this.#loadHistory(service, { service: name, where });
        this.#loadFindings(service, { service: name, where });
        this.#draw();
    }

    /** Brings the profile of the whole timeline up to date with the next show. */
    release() {
        this.#held.release();
    }

    /** @param {string} subject no figure of the old one may stay on show under the new name */
    #changeSubject(subject) {
        this.#subject = subject;
        this.#found = null;
        for (const loader of [this.#timelineLoader, this.#profileLoader, this.#vitalsLoader, this.#processesLoader,
            this.#findingsLoader]) loader.forget();
        this.#timeline.show(null);
        this.#vitals.show(null);
        this.#viewer.hide();
    }

    /**
     * @param {Service} service
     * @param {import("./api.js").Query} whose
     */
    #loadHistory(service, whose) {
        const view = viewRange(service);
        this.#timelineLoader.load(
            { ...whose, ...rangeKeys("", view), points: String(TIMELINE_POINTS), vitals: VITALS_WANTED });
        const held = this.#held.follow([whose, chosenSpan(), addressRange("view_"), addressRange("")], view);
        const chosen = { ...whose, ...rangeKeys("", addressRange("") ?? held) };
        this.#loadProfile(service, chosen);
        this.#vitalsLoader.load(chosen);
        if (whose.where) this.#processesLoader.load({ ...chosen, where: "" });

        const update = () => {
            this.release();
            this.#loadHistory(service, whose);
        };
        const lags = !addressRange("") && held.until < view.until && service.types.length > 0;
        fill(this.#lag, ...(lags ? [`The profile ends ${formatMoment(held.until)}, before the timeline does.`,
            button({ id: "update" }, update, "Update")] : []));
    }

    /**
     * @param {Service} service
     * @param {import("./api.js").Query} chosen its processes and the range
     */
    #loadProfile({ types }, chosen) {
        if (types.length === 0) return; // it has only vitals
        const before = JSON.stringify(this.#profileQuery);
        const base = rangeKeys("base_", addressRange("base_"));
        const others = addressValue("base_where");
        this.#profileQuery = {
            ...chosen, ...base, base_where: others, per: others && (addressValue("per") || "process"),
            type: types.includes(addressValue("type")) ? addressValue("type") : types[0],
        };
        if (JSON.stringify(this.#profileQuery) !== before) reportProblem(downloadProfile, "");
        this.#profileLoader.load({ ...this.#profileQuery, format: "viewer" });
    }

    /**
     * They are those of the whole span, however the timeline is zoomed: a rule needs the time before an incident.
     * @param {Service | undefined} service
     * @param {import("./api.js").Query} whose
     */
    #loadFindings(service, whose) {
        const span = SPANS[chosenSpan()] ?? 0;
        const since = service ? spanRange(service).since - MINUTE : Date.now() - span;
        const isWidened = service && since < service.last_ms - span - 2 * MINUTE;
        this.#findingsLoader.load({ ...whose, since: new Date(Math.max(since, 0)).toISOString() },
            { subject: [whose, chosenSpan(), isWidened && since], maxAge: FINDINGS_MAX_AGE });
    }

    /** @param {VitalsData | null} data */
    #showProcesses(data) {
        this.#processes = data?.processes ?? [];
        this.#draw();
    }

    #draw() {
        const service = this.#service;
        this.#findings.show(this.#found, this.#findingsLoader.problem, service, this.#foundBefore);
        this.#timeline.markFindings((this.#found?.findings ?? []).map((finding) => findingMark(finding, service)));
        this.chooser.show(this.#processes);
        this.#processTable.show(this.#processes);
        fill(this.#controls, ...rangeControls(() => this.#compare(), this.#processes.length));
        refill(this.#advice, ...(service ? adviceOn(service, this.#profileQuery.type, this.#timeline.data) : []));
        this.#revealEvidence();
    }

    /** Once for each choice of a finding, when the profile below it has made the page long enough. */
    #revealEvidence() {
        const [key, finding] = [addressValue("finding"), this.#findings.chosen];
        if (!key) this.#revealed = "";
        if (!finding || key === this.#revealed || this.#viewer.element.getAttribute("aria-busy") === "true") return;
        this.#revealed = key;
        if (finding.kind.endsWith("-requests")) this.#vitals.openRequests();
        this.#findings.evidence.scrollIntoView({ block: finding.profile ? "start" : "nearest" });
    }

    #compare() {
        if (!this.#service) return;
        const selection = addressRange("") ?? viewRange(this.#service);
        const { range, base } = firstBaseline(selection, this.#service, this.#timeline.data, this.#profileQuery.type);
        changeAddress({ ...rangeKeys("", range), ...rangeKeys("base_", base), edit: "base" });
    }

    /** @param {string} format */
    #download(format) {
        reportProblem(downloadProfile, "");
        downloadProfile({ ...this.#profileQuery, format, count: String(isOn("count")) })
            .catch((reason) => reportProblem(downloadProfile, `The download failed: ${reason.message}`));
    }
}
