// The daemon's page: follows the address to the overview or to one service, and keeps the list of services fresh.
import { addressValue, addressWith, changeAddress, onAddressChange } from "../viewer/address.js";
import { choice, element, fill, refill } from "../viewer/dom.js";
import { pageHeader } from "../viewer/header.js";
import { Loader } from "./api.js";
import { linkRepairs } from "./link.js";
import { Overview } from "./overview.js";
import { afterPress, watchPresses } from "./press.js";
import { problemList } from "./problems.js";
import { ALL_PROCESSES } from "./process_choice.js";
import { NO_RANGES, SECOND, SPANS, addressRange, chosenSpan } from "./ranges.js";
import { ServiceView } from "./service_view.js";

/**
 * @typedef {object} Fleet
 * @property {import("./api.js").Service[]} services those with a history
 * @property {string[] | null} followed the service of each process that is followed now; null if unknown
 */

const REFRESH_INTERVAL = 5 * SECOND;

/** @type {[string, string][]} */
const TIMELINE_KEYS = [
    ["← →", "On the timeline, move the range; with Shift, resize it"],
    ["Shift+drag", "On the timeline, pick the baseline"],
];

const NO_HISTORY = "No history yet. It appears here when the first window of a .NET process closes; " +
    "“dotprof status” lists the processes that are followed.";

class HistoryPage {
    #serviceList = element("select", { id: "service", "aria-label": "Service", hidden: "" });
    #spans = element("div");
    #notice = element("p", { id: "notice", class: "panel notice" }, "Loading…");
    #overview = new Overview();
    #serviceView = new ServiceView();

    /** @type {Fleet["services"] | null} */
    #services = null;
    /** @type {Fleet["followed"]} */
    #followed = null;
    /** @type {Loader<{services: Fleet["services"]}>} */
    #servicesLoader = new Loader("history/services", (data) => {
        this.#services = data?.services ?? this.#services;
    });
    /** @type {Loader<{labels: {service_name: string}}[]>} */
    #targetsLoader = new Loader("targets", (targets) => {
        this.#followed = targets?.map(({ labels }) => labels.service_name) ?? null;
    });

    start() {
        document.body.append(
            pageHeader(TIMELINE_KEYS, this.#serviceList, this.#serviceView.chooser.element, this.#spans),
            element("main", {}, problemList, this.#notice, this.#overview.element, this.#serviceView.element));
        this.#serviceList.addEventListener("change", () => this.#chooseService(this.#serviceList.value));
        watchPresses();
        onAddressChange(() => this.#render());
        document.addEventListener("visibilitychange", () => this.#refresh());
        this.#refreshForever();
    }

    async #refresh() {
        if (this.#services && document.hidden) return;
        await Promise.all([this.#targetsLoader, this.#servicesLoader].map((loader) => loader.load({}, { maxAge: 0 })));
        await afterPress();
        if (!this.#servicesLoader.problem) this.#render();
    }

    async #refreshForever() {
        for (;;) {
            await this.#refresh();
            await new Promise((resolve) => setTimeout(resolve, REFRESH_INTERVAL));
        }
    }

    #render() {
        if (!this.#services) return;
        const repairs = linkRepairs(this.#services);
        if (addressWith(repairs) !== addressWith({})) return changeAddress(repairs, { replace: true });

        const fleet = { services: this.#services, followed: this.#followed };
        const [wanted, names] = [addressValue("service"), this.#services.map(({ name }) => name)];
        this.#renderHeader(wanted, names);
        this.#notice.hidden = wanted ? names.includes(wanted) : names.length > 0;
        fill(this.#notice, wanted ? `There is no history of “${wanted}”.` : NO_HISTORY);
        if (wanted) this.#serviceView.show(fleet, this.#overview.findings);
        else this.#serviceView.hide();
        if (!wanted && names.length > 0) this.#overview.show(fleet);
        else this.#overview.hide();
    }

    /**
     * @param {string} wanted
     * @param {string[]} names
     */
    #renderHeader(wanted, names) {
        document.title = wanted ? `${wanted} · dotprof` : "dotprof";
        refill(this.#serviceList, ...[...new Set(["", ...names, wanted])].map((name) =>
            element("option", { value: name }, name || "All services")));
        if (this.#serviceList.value !== wanted) this.#serviceList.value = wanted;
        this.#serviceList.hidden = this.#spans.hidden = names.length === 0;
        fill(this.#spans, choice("last", "Time shown", Object.keys(SPANS).map((span) => [span, span]),
            addressRange("view_") ? "" : chosenSpan(), (last) => this.#chooseSpan(last)));
    }

    /** @param {string} name the ranges stay, to see what another service did in the same minutes */
    #chooseService(name) {
        if (!name) {
            location.hash = addressWith({ last: addressValue("last"), theme: addressValue("theme") }, "");
            return;
        }
        const hasType = this.#services?.find((one) => one.name === name)?.types.includes(addressValue("type"));
        changeAddress({
            service: name, method: "", module: "", line: "", zoom: "", ...ALL_PROCESSES, ...(!hasType && { type: "" }),
        });
    }

    /** @param {string} last choosing the same span again brings its profile up to date */
    #chooseSpan(last) {
        this.#serviceView.release();
        changeAddress({ last, ...NO_RANGES, finding: "" });
        this.#render();
    }
}

new HistoryPage().start();
