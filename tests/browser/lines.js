// The viewer, on what tests/live/test_line_outputs.py and test_own_code.py record.
import assert from "node:assert/strict";
import { follow } from "./driving.js";
import { tableRows } from "./reading.js";

export async function linesHaveSharesAndLinks(page, { rows }) {
    assert.equal(await page.isVisible("#lines"), false);
    await page.click('#methods button[title^="Parser.Check"]');
    const shown = await page.$$eval("#lines:visible tr", (lines) => lines.map(({ cells: [share, place, text] }) =>
        [`${share.firstChild.data} ${share.lastChild.textContent}`, place.textContent, place.firstChild.href,
            text.textContent]));
    assert.deepEqual(shown, rows);
}

export async function aLinkNamesALine(page) {
    for (const [line, chosen] of [["31", ["31"]], ["30-33", ["30-33"]], ["32", ["30-33"]], ["", []]]) {
        await follow(page, `method=Shop.Cart.Price&line=${line}`);
        assert.deepEqual(await page.locator("#lines .chosen th").allTextContents(), chosen.map((n) => `Cart.cs:${n}`));
    }
}

export async function middlewareIsNotBlamed(page) {
    const rows = await tableRows(page);
    const selfShares = new Map(rows.map(([name, self]) => [name, parseFloat(self.split(" ").at(-1))]));
    assert.ok(Math.abs(selfShares.get("Apps.Audit.InvokeAsync") - 20) < 2, [...selfShares].join("\n"));
    const handlers = [...selfShares].filter(([name]) => name.startsWith("lambda_method"));
    assert.deepEqual(handlers.map(([, share]) => Math.abs(share - 40) < 2), [true, true], [...selfShares].join("\n"));
}
