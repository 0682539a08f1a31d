// The daemon's page, on the history that tests/live/test_page.py makes.
import assert from "node:assert/strict";
import { address, downloadHtml, drag, follow, giveToken, laneTitles, openService, rangeIn, rangeText, refresh, settled,
    wholeRange } from "./driving.js";
import { fitsIn, frameAt, press, tableNames, tableRows } from "./reading.js";

const GUILTY = "Apps.Spike.Guilty";

export async function spikeIsFoundAndCompared(page, given) {
    await openService(page, given);
    await drag(page, given.history, "CPU", given.calm);
    const calm = await tableNames(page);
    assert(calm.length > 0 && !calm.includes(GUILTY), calm.join());
    await drag(page, given.history, "CPU", given.spike);
    assert.equal((await tableNames(page))[0], GUILTY);

    await page.click("#compare");
    await drag(page, given.history, "CPU", given.calm);
    const rows = await tableRows(page);
    assert.equal(rows[0][0], GUILTY);
    assert.match(rows[0][1], /^\+.* new$/);
    await page.reload();
    await settled(page);
    assert.deepEqual(await tableRows(page), rows);

    await page.click("#base_remove");
    await drag(page, given.history, "Exceptions", wholeRange(given.history));
    assert.equal(await page.textContent("#total"), `${given.throws} throws`);
}

export async function downloadOpensWithoutTheDaemon(page, given) {
    await openService(page, given);
    await drag(page, given.history, "CPU", given.spike);
    const rows = await tableRows(page);
    assert.match(await downloadHtml(page, given), /^shop-cpu-\d{8}T\d{6}Z\.html$/);
    await page.goto(`file://${given.file}`);
    const requests = [];
    page.on("request", (request) => requests.push(request.url()));
    await page.reload();
    assert.deepEqual(await tableRows(page), rows);
    assert.deepEqual(requests.filter((url) => !/^(file|data):/.test(url)), []);
}

export async function hostileNamesStayText(page, given) {
    await giveToken(page, "wrong");
    await page.getByText("That token was refused").waitFor();
    await giveToken(page, given.token);
    await page.locator("#overview a.service", { hasText: given.service }).click();
    await settled(page);
    assert.equal(await page.title(), `${given.service} · dotprof`);
    await page.click("#type-exceptions");
    await settled(page);
    await page.fill("#search", given.method);
    const [name] = await tableNames(page);
    assert(name.includes(given.method), name);
    await page.click("#methods tbody button");
    await page.reload();
    await settled(page);
    assert.equal(await page.textContent("#caption h2"), name);
    assert.equal((await frameAt(page, "#callees", 0, 0.5))[0], name);
    assert.equal(await page.locator("img, body script").count(), 0);
    assert(!page.url().includes(given.token));
}

export async function keyboardPicksRanges(page, given) {
    await openService(page, given);
    await page.focus("#plot");
    await press(page, "ArrowLeft");
    const [since, until] = await rangeIn(page);
    assert.equal(until, wholeRange(given.history)[1]);
    await press(page, "ArrowLeft", "ArrowLeft", "Shift+ArrowRight");
    assert.deepEqual(await rangeIn(page), [since - 2 * (until - since), since]);
}

export async function linksAreFollowedOrRefused(page, given) {
    await openService(page, given);
    const inParis = (time) => new Date(time + 3_600_000).toISOString().replace(".000Z", "+01:00");
    await follow(page, `service=shop&since=${inParis(given.calm[0])}&until=${inParis(given.calm[1])}`);
    await settled(page);
    assert.deepEqual(await rangeIn(page), given.calm);
    assert(!(await tableNames(page)).includes(GUILTY));

    await follow(page, `service=shop&since=${new Date(given.spike[0]).toISOString()}`);
    await settled(page);
    const [since, until] = await rangeIn(page);
    assert(since === given.spike[0] && until >= given.history.last_ms - 500, `${since} to ${until}`);
    assert.equal((await tableNames(page))[0], GUILTY);

    for (const [keys, complaint] of [
        [rangeText("", given.calm.toReversed()), "since is not before until"],
        ["since=teatime", "since=teatime is no time"],
        ["since=2001-01-01T10:00Z&until=2001-01-01T11:00Z", "lies outside the history of shop"],
        ["type=heap", "has no “heap” profile, so this is “cpu”"],
        ["last=2y", "last=2y is none of 15m, "],
    ]) {
        await follow(page, `service=shop&${keys}`);
        await page.locator("#problem", { hasText: complaint }).waitFor();
    }
    await follow(page, "service=absent");
    await page.getByText("There is no history of “absent”.").waitFor();
    assert(!(await page.isVisible("#viewer")) && !(await page.innerText("main")).includes("last=2y"));
}

export async function aStoppedDaemonIsSaidToBe(page, given) {
    await openService(page, given);
    process.kill(given.daemon, "SIGSTOP");
    await page.selectOption("#service", "orders");
    await page.locator("#problem", { hasText: "Still waiting for the daemon" }).waitFor();
    assert.doesNotMatch(await page.innerText("main"), /Guilty|max \d/);
    process.kill(given.daemon, "SIGCONT");
    await settled(page);
    await page.locator("#problem", { hasText: "Still waiting" }).waitFor({ state: "hidden" });
    assert(!(await tableNames(page)).includes(GUILTY));
}

export async function aBaselineHasData(page, given) {
    await openService(page, given);
    const [first, last] = wholeRange(given.history);
    for (const end of [given.calm[1], last]) {
        await follow(page, "service=shop&last=all");
        await drag(page, given.history, "CPU", [first, end]);
        await page.click("#compare");
        await settled(page);
        const [selection, base] = [await rangeIn(page), await rangeIn(page, "base_")];
        assert(first <= base[0] && base[1] <= last, `${base} is not within ${first},${last}`);
        assert(base[0] >= selection[1] || base[1] <= selection[0], `${base} overlaps ${selection}`);
        assert.match(await page.textContent("#summary"), /\((?!new).*\) against the baseline \(\w/);
    }
    await downloadHtml(page, given);

    const prehistory = [first - 9000, first - 5000];
    await follow(page, `service=shop&${rangeText("", given.spike)}&${rangeText("base_", prehistory)}`);
    await settled(page);
    assert.match(await page.textContent("#warnings"), /The baseline has no profile of this type/);
    await page.click("#download summary");
    await page.click("#download-html");
    const failure = page.locator("#problem", { hasText: "The download failed: history holds no such profile" });
    await failure.waitFor();
    await refresh(page);
    await settled(page);
    assert(await failure.isVisible());
}

export async function clicksAndSelectionsAreKept(page, given) {
    await openService(page, given);
    await drag(page, given.history, "CPU", given.spike);
    const selection = await rangeIn(page);
    await page.hover("#compare");
    await page.mouse.down();
    await refresh(page);
    await page.evaluate(() => new Promise(requestAnimationFrame));
    await page.mouse.up();
    assert((await address(page)).base_since, "the click on Compare was lost");

    await page.selectOption("#service", "orders");
    await settled(page);
    assert.deepEqual(await rangeIn(page), selection);
    assert(await page.isVisible("#band"));
}

export async function memoryLanesLeadToWhatGrows(page, given) {
    await openService(page, given);
    await drag(page, given.history, "Heap", wholeRange(given.history));
    assert.match(await page.innerText("#advice"), /does not tell why memory grows.* dotprof set shop types=\S*heap/);
    await page.click("#type-alloc");
    assert(!(await page.isVisible("#advice")));

    await follow(page, "service=leaky");
    await drag(page, given.leaky, "Heap", wholeRange(given.leaky));
    const ownMethods = async () => (await tableNames(page)).filter((name) => /FillCache$|\.Leak$/.test(name));
    assert.deepEqual(await ownMethods(), ["Apps.Mishaps.Leak"]);
    assert.match(await page.textContent("#total"), /B\/h$/);
    await page.click("#growth");
    assert.deepEqual(await ownMethods(), ["Apps.Mishaps.FillCache", "Apps.Mishaps.Leak"]);
    assert.match(await page.textContent("#summary"), /as of \w+ \d+, \d\d:\d\d:\d\d.*Some of it keeps growing/);
}

export async function processesAreToldApart(page, { storming, steady, ...given }) {
    await openService(page, given);
    await page.click("#processes summary");
    const column = (await page.locator("#processes th").allTextContents()).indexOf("Exceptions/s");
    const throwsOf = async (pid) => parseFloat((await page.locator("#processes tr", { hasText: `pid ${pid}` })
        .locator("td").nth(column).textContent()).replace(",", ""));
    assert(await throwsOf(storming) > 10 && await throwsOf(steady) === 0);

    await page.click("#type-exceptions");
    const throws = `${given.throws.toLocaleString("en-US")} throws`;
    for (const [label, total] of [[`version ${given.canary}`, throws], ["pod orders-b", "0 throws"]]) {
        await page.selectOption("#where", { label });
        await settled(page);
        assert.equal(await page.textContent("#total"), total, label);
    }
    await page.getByLabel(`pid ${storming}`).check();
    await page.getByLabel(`pid ${steady}`).uncheck();
    await settled(page);
    assert.equal(await page.inputValue("#where"), `pid=${storming}`);
    assert.equal(await page.textContent("#total"), throws);

    await page.click("#compare-rest");
    await settled(page);
    assert.match((await tableRows(page)).find(([name]) => name === "Apps.Mishaps.Validate")[1], /^\+.* new$/);
    await page.click("#per-request");
    await page.locator("#problem", { hasText: "nothing is per request" }).waitFor();
    await page.selectOption("#where", "");
    await settled(page);
    assert(!(await page.isVisible("#problem")));
}

/** Gives the rows of "My code only", and of a comparison, for the text report to be held against. */
export async function ownAndComparedRows(page, given) {
    await giveToken(page, given.token);
    await follow(page, `service=shop&mine=1&until=${new Date(given.calm[1]).toISOString()}`);
    await settled(page);
    const own = await tableRows(page);
    await follow(page, `service=shop&mine=1&${rangeText("", given.calm)}&${rangeText("base_", given.spike)}`);
    await settled(page);
    return { own, compared: await tableRows(page) };
}

export async function aFindingLeadsToItsLine(page, { token, storming, steady, line }) {
    const title = "exception storm";
    await giveToken(page, token);
    await settled(page, "#overview .finding");
    const card = (name) => page.locator("#overview article", { has: page.locator(`h2:text-is("${name}")`) });
    const verdicts = await page.$$eval("#overview article", (cards) =>
        cards.map((one) => (one.querySelector(".finding") ? "troubled" : "healthy")));
    assert.match(verdicts.join(" "), /^(troubled )+healthy( healthy)*$/);
    assert.match(await page.locator("#overview article", { hasText: "<img" }).innerText(), /stopped[^]*Nothing found/);
    const row = card("orders").locator(".finding", { hasText: title });
    assert.match(await row.innerText(), new RegExp(`Mishaps.Validate \\(Mishaps.cs:${line}\\)[^]*pid ${storming}`));

    const showsTheEvidence = async () => {
        await settled(page, "#lines .chosen");
        assert.match(await page.innerText("#evidence"), /ArgumentException[^]*What to do: [^]*dotprof report orders/);
        assert.equal(await page.textContent("#caption h2"), "Apps.Mishaps.Validate");
        assert.equal(await page.textContent("#lines .chosen th"), `Mishaps.cs:${line}`);
        assert.equal(await page.inputValue("#where"), `pid=${storming}`);
        await page.locator("#finding-marks a.chosen").waitFor();
    };
    await row.click();
    await showsTheEvidence();
    await page.reload();
    await showsTheEvidence();

    await follow(page, `service=orders&pid=${steady}`);
    await page.getByText(`Nothing found for pid=${steady}`).waitFor();
    await follow(page, "service=orders");
    await page.locator("#finding-marks a", { hasText: title }).click();
    await showsTheEvidence();
    assert(!(await page.isVisible("#problem")));
}

export async function aBriefRecordingIsMarked(page, given) {
    await openService(page, given);
    await page.locator("#capture-marks a", { hasText: "wall" }).first().click();
    await settled(page, "#type-wall[aria-pressed=true]");
    assert((await tableNames(page)).includes("Apps.Host.Run"));
    assert.match(await page.innerText("#advice"), /^“wall” was recorded only at the times marked/);
}

export async function thePageFitsAPhone(page, given) {
    await giveToken(page, given.token);
    await settled(page, "#overview .finding");
    await fitsIn(page, 320);
    await page.click("#overview .finding");
    await settled(page, "#evidence .finding");
    await fitsIn(page, 320);
    await follow(page, `service=orders&where=pid=${given.storming}&type=exceptions&${rangeText("", given.spike)}` +
        `&${rangeText("base_", given.calm)}&method=Apps.Mishaps.Validate&search=validate`);
    await settled(page);
    await page.click("#processes summary");
    for (const width of [940, 320, 390]) await fitsIn(page, width);
}

/** On a process that is stopped until the page has been seen empty. */
export async function thePageFollowsAProcess(page, { token, pid }) {
    await giveToken(page, token);
    await page.getByText("No history yet.").waitFor();
    process.kill(pid, "SIGCONT");
    await page.locator("#overview a.service", { hasText: /^shop1 process/ }).click();
    await settled(page);
    const covered = () => page.locator("#summary span").first().textContent();
    const refreshUntil = async (condition) => {
        while (!(await condition())) {
            await page.waitForTimeout(250);
            await refresh(page);
        }
    };
    const first = await covered();
    await refreshUntil(async () => await covered() !== first);

    await page.fill("#search", "a graph that is being read holds still");
    await refreshUntil(() => page.isVisible("#update"));
    await settled(page);
    assert.match(await page.innerText("#lag"), /^The profile ends .*, before the timeline does/);
    const held = await covered();
    await page.click("#update");
    await settled(page);
    assert.notEqual(await covered(), held);

    assert(!(await page.isVisible("#stopped")));
    process.kill(pid, "SIGKILL");
    await refreshUntil(() => page.isVisible("#stopped"));
    assert.match(await page.innerText("#stopped"), /^shop has stopped/);
}

/** On the history that tests/live/test_vitals.py makes. */
export async function vitalsAreShown(page) {
    await page.selectOption("#service", "starved");
    await page.locator(".lane-labels div", { hasText: /^Pool queuemax [345]\d\d$/ }).waitFor();
    const titles = await laneTitles(page);
    assert(titles.length <= 8 && !titles.includes("Requests") && !titles.includes("Descriptors"), titles.join());
    await page.click("#all-lanes");
    await page.locator(".lane-labels div", { hasText: "Descriptors" }).waitFor();
    await page.click("#all-lanes");

    await page.selectOption("#service", "web");
    await page.locator(".lane-labels div", { hasText: "Requests" }).waitFor();
    await page.getByText("some in flight for long").click();
    const cells = await page.locator("#requests tr", { hasText: "GET /fail" }).locator("td").allTextContents();
    assert(/^[1-9]/.test(cells[1]) && cells[2] === cells[1], cells.join());
    await settled(page);
}
