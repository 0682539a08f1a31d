// The daemon's page: follows the address, and keeps the timeline and the viewer supplied from history.
import { addressValue, changeAddress, onAddressChange } from "../viewer/address.js";
import { choice, element, fill } from "../viewer/dom.js";
import { pageHeader } from "../viewer/header.js";
import { isOn } from "../viewer/toolbar.js";
import { Viewer } from "../viewer/viewer.js";
import { Loader, downloadProfile, fetchServices } from "./api.js";
import { VITALS_WANTED } from "./lanes.js";
import { downloadMenu, rangeControls } from "./range_bar.js";
import { SECOND, SPANS, addressRange, chosenSpan, rangeKeys, viewRange } from "./ranges.js";
import { Timeline } from "./timeline.js";
import { VitalsPanel } from "./vitals_panel.js";

/** @typedef {import("./api.js").Service} Service */

const REFRESH_INTERVAL = 5 * SECOND;
const TIMELINE_POINTS = 600;

/** @type {[string, string][]} */
const TIMELINE_KEYS = [
    ["← →", "On the timeline, move the range; with Shift, resize it"],
    ["Shift+drag", "On the timeline, pick the baseline"],
];

const NO_RANGES = { ...rangeKeys("", null), ...rangeKeys("base_", null), ...rangeKeys("view_", null), edit: "" };

class HistoryPage {
    #serviceList = element("select", { id: "service", "aria-label": "Service" });
    #spans = element("div");
    #problem = element("p", { id: "problem", role: "alert", hidden: "" });
    #notice = element("p", { id: "notice", class: "panel notice" }, "Loading…");
    #controls = element("div", { class: "ranges" });
    #timeline = new Timeline();
    #vitals = new VitalsPanel();
    #viewer = new Viewer();
    #history = element("section", { class: "panel", "aria-label": "History", hidden: "" },
        element("div", { class: "range-bar" }, this.#controls, downloadMenu((format) => this.#download(format))),
        this.#timeline.element, this.#vitals.element);

    /** @type {Service[] | null} */
    #services = null;
    /** @type {Record<string, string>} that of the profile on show */
    #profileQuery = {};
    /** @type {Loader<import("./api.js").TimelineData>} */
    #timelineLoader = new Loader("timeline", (data) => this.#timeline.show(data));
    /** @type {Loader<import("../viewer/call_tree.js").Profile>} */
    #profileLoader = new Loader("profile", (profile) => this.#viewer.show(this.#service?.types ?? [], profile));
    /** @type {Loader<import("./vitals_panel.js").VitalsData>} */
    #vitalsLoader = new Loader("vitals", (data) => this.#vitals.show(data));
    /** What stands in for a selection. It does not move with new windows, so the graph holds still while it is read. */
    #wholeView = { key: "", range: { since: 0, until: 0 } };

    start() {
        document.body.append(pageHeader(TIMELINE_KEYS, this.#serviceList, this.#spans),
            element("main", {}, this.#problem, this.#notice, this.#history, this.#viewer.element));
        this.#serviceList.addEventListener("change", () =>
            changeAddress({ service: this.#serviceList.value, method: "", module: "", zoom: "", ...NO_RANGES }));
        onAddressChange(() => this.#render());
        this.#refreshForever();
    }

    get #service() {
        return this.#services?.find(({ name }) => name === addressValue("service"));
    }

    async #refreshForever() {
        for (;;) {
            if (!this.#services || (!document.hidden && !this.#timeline.isDragging)) {
                await this.#refresh().catch((reason) => this.#report(reason));
            }
            await new Promise((resolve) => setTimeout(resolve, REFRESH_INTERVAL));
        }
    }

    async #refresh() {
        this.#services = await fetchServices();
        this.#problem.hidden = true;
        const names = this.#services.map(({ name }) => name);
        if (names.join("\n") !== [...this.#serviceList.options].map(({ value }) => value).join("\n")) {
            fill(this.#serviceList, ...names.map((name) => element("option", { value: name }, name)));
        }
        this.#render();
    }

    /** @param {Error} reason */
    #report(reason) {
        fill(this.#problem, reason.message);
        this.#problem.hidden = false;
    }

    #render() {
        if (!this.#services) return;
        const [wanted, service] = [addressValue("service"), this.#service];
        if (!wanted && this.#services.length > 0) {
            const latest = this.#services.reduce((a, b) => (b.last_ms > a.last_ms ? b : a));
            return changeAddress({ service: latest.name }, { replace: true });
        }
        if (this.#serviceList.value !== wanted) this.#serviceList.value = wanted;
        this.#serviceList.hidden = this.#services.length === 0;
        this.#history.hidden = this.#spans.hidden = !service;
        this.#notice.hidden = Boolean(service);
        document.title = service ? `${service.name} · dotprof` : "dotprof";
        if (service) return this.#renderService(service);
        this.#viewer.element.hidden = true;
        this.#profileLoader.forget();
        fill(this.#notice, wanted ? `There is no history of “${wanted}”.` :
            "No history yet. It appears here when the first window of a .NET process closes; " +
            "“dotprof status” lists the processes that are followed.");
    }

    /** @param {Service} service */
    #renderService(service) {
        const view = viewRange(service);
        fill(this.#spans, choice("last", "Time shown", Object.keys(SPANS).map((span) => [span, span]), chosenSpan(),
            (last) => this.#chooseSpan(last)));
        fill(this.#controls, ...rangeControls(view));
        this.#timeline.types = service.types;
        const timelineQuery = {
            service: service.name, ...rangeKeys("", view), points: String(TIMELINE_POINTS), vitals: VITALS_WANTED,
        };
        this.#timelineLoader.load(timelineQuery, this.#timeline.element).catch((reason) => this.#report(reason));

        const key = JSON.stringify([service.name, chosenSpan(), addressRange("view_"), addressRange("")]);
        if (key !== this.#wholeView.key) this.#wholeView = { key, range: view };
        const chosen = { service: service.name, ...rangeKeys("", addressRange("") ?? this.#wholeView.range) };
        this.#loadProfile(service, chosen);
        this.#vitalsLoader.load(chosen, null).catch((reason) => this.#report(reason));
    }

    /**
     * @param {Service} service
     * @param {Record<string, string>} chosen its name and the range
     */
    #loadProfile({ types }, chosen) {
        if (types.length === 0) { // it has only vitals
            this.#viewer.element.hidden = true;
            return this.#profileLoader.forget();
        }
        const base = addressRange("base_");
        this.#profileQuery = {
            ...chosen,
            type: types.includes(addressValue("type")) ? addressValue("type") : types[0],
            ...(base && rangeKeys("base_", base)),
        };
        this.#profileLoader.load({ ...this.#profileQuery, format: "viewer" }, this.#viewer.element)
            .catch((reason) => this.#report(reason));
    }

    /** @param {string} last choosing the same span again brings its profile up to date */
    #chooseSpan(last) {
        this.#wholeView.key = "";
        changeAddress({ last, ...NO_RANGES });
        this.#render();
    }

    /** @param {string} format */
    #download(format) {
        downloadProfile({ ...this.#profileQuery, format, count: String(isOn("count")) })
            .catch((reason) => this.#report(reason));
    }
}

new HistoryPage().start();
