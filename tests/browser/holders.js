// The viewer on a snapshot of tests/apps/Holders.cs.
import assert from "node:assert/strict";
import { tableRows } from "./reading.js";

const EVENT = "static Apps.Holders.Prices.Changed";

export async function holdersHaveTheirOwnWords(page) {
    assert.deepEqual(await page.locator("#methods thead th").allTextContents(), ["Root or type", "Own size", "Holds"]);
    assert.equal(await page.textContent("#caption h2"), "Roots and what they keep alive");
    assert.match(await page.textContent("#summary"), /\d\d:\d\d:\d\d/);
    const largest = (await tableRows(page)).slice(0, 6);
    assert.match(largest.find(([name]) => name === EVENT)[2], /^10.0 MB /);
    await page.click('#methods button[title="Apps.Holders.Subscriber"]');
    assert.deepEqual(await page.locator(".sandwich > h3").allTextContents(), ["Held by", "Holds"]);
    await page.click("#unchoose");
}
