// node run.js BROWSER PROGRAM: keeps one headless browser. Each line of input, [MODULE, FUNCTION, GIVEN], runs an
// exported function of a module here on a new page, and is answered by a line with its `result` or its `failure`.
// An uncaught error in the page, a breach of its content policy and a request outside its address are failures too.
import assert from "node:assert/strict";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { createInterface } from "node:readline";
import { inspect } from "node:util";
import { chromium, firefox } from "playwright-core";

// Neither can look up a name, so a browser's own errands never leave the machine.
const LAUNCHERS = {
    chromium: (executablePath) => chromium.launch({
        executablePath,
        args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update",
            "--disable-sync", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
    }),
    firefox: (executablePath, folder) => firefox.launch({
        executablePath,
        downloadsPath: folder,
        env: { ...process.env, HOME: folder },
        channel: "moz-firefox", // as Mozilla builds it, through WebDriver BiDi
        firefoxUserPrefs: { "network.dns.disabled": true, "network.proxy.type": 0 },
    }),
};

function watchForFaults(page, { url, file }) {
    const faults = [];
    const allowed = [url.split("#")[0], `file://${file}`, "data:", "blob:"];
    page.on("pageerror", (error) => {
        faults.push(error.stack);
        page.setDefaultTimeout(1000);
    });
    page.on("dialog", (dialog) => faults.push(`dialog: ${dialog.message()}`));
    page.on("console", (message) => {
        if (/Content.Security.Policy|Trusted/.test(message.text())) faults.push(message.text());
    });
    page.on("request", (request) => {
        if (!allowed.some((start) => request.url().startsWith(start))) faults.push(`request to ${request.url()}`);
    });
    return faults;
}

async function runSteps(browser, downloads, [moduleName, functionName, given]) {
    const steps = (await import(`./${moduleName}.js`))[functionName];
    const page = await browser.newPage(
        { viewport: { width: 1360, height: 860 }, timezoneId: "Asia/Kolkata", hasTouch: Boolean(given.touch) });
    page.setDefaultTimeout(60_000);
    const faults = watchForFaults(page, given);
    try {
        await page.goto(given.url);
        return await steps(page, { ...given, downloads });
    } finally {
        const seen = [...faults]; // taking a picture adds a style that the policy refuses
        await page.screenshot({ path: given.screenshot });
        await page.close();
        assert.deepEqual(seen, []);
    }
}

const [name, program] = process.argv.slice(2);
const folder = await mkdtemp(`${tmpdir()}/dotprof-browser-`);
const browser = await LAUNCHERS[name](program, folder);
for await (const line of createInterface({ input: process.stdin })) {
    const answer = await runSteps(browser, folder, JSON.parse(line))
        .then((result) => ({ result }), (reason) => ({ failure: inspect(reason) }));
    console.log(JSON.stringify(answer));
}
await browser.close();
await rm(folder, { recursive: true });
