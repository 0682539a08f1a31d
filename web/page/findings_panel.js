// A service's findings: their list, and the evidence of the chosen one.
import { addressValue } from "../viewer/address.js";
import { element, refill } from "../viewer/dom.js";
import { checkedFold, findingDetails, findingRow, isChosenFinding } from "./findings.js";

/** @typedef {import("./findings.js").Finding} Finding */

export class FindingsPanel {
    #rows = element("div");
    #checked = element("details");
    list = element("section", { id: "findings", class: "panel folds", "aria-label": "Findings", hidden: "" },
        this.#rows, this.#checked);
    evidence = element("section", { id: "evidence", class: "panel", "aria-label": "Evidence", hidden: "" });
    /** @type {Finding | undefined} it outlives a list that has been worked out anew without it */
    #chosen;

    /**
     * @param {import("./findings.js").FindingsData | null} data
     * @param {string} problem why there is no data
     * @param {import("./api.js").Service | undefined} service
     * @param {Finding[]} others among which the chosen one may be
     */
    show(data, problem, service, others) {
        const findings = data?.findings ?? [];
        const whose = addressValue("where") ? ` for ${addressValue("where")}` : "";
        this.list.hidden = (!data && !problem) || (!service && findings.length === 0);
        refill(this.#rows, ...findings.map((finding) => findingRow(finding, service, false)));
        const title = findings.length > 0 ? "What was checked" : "Nothing found";
        refill(this.#checked, ...checkedFold(title + whose, data, problem));
        this.#chosen = [...findings, ...(this.#chosen ? [this.#chosen] : []), ...others].find(isChosenFinding);
        this.evidence.hidden = !this.#chosen;
        refill(this.evidence, this.#chosen ? findingDetails(this.#chosen) : null);
    }

    get chosen() {
        return this.#chosen;
    }
}
