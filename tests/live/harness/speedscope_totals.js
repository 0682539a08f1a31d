// Usage: node speedscope_totals.js FILE
// Imports a file with speedscope's own code, and prints each profile's unit, total and self weights as JSON.
// The npm package ships only the application's bundle, so that runs here against a page that does nothing.
import fs from "node:fs";
import path from "node:path";
import vm from "node:vm";

const release = new URL("../../../node_modules/speedscope/dist/release/", import.meta.url);
const bundleName = fs.readdirSync(release).find((name) => /^speedscope-.*\.js$/.test(name));
const bundle = fs.readFileSync(new URL(bundleName, release), "utf8");
const importer = /loadFileFromBase64:\(\w+,\w+\)=>\{this\.loadProfile\(\(\)=>(\w+)\(/.exec(bundle)[1];

// Its protobuf library looks for 64-bit integers under the last two names, and must not find any.
const special = { [Symbol.toPrimitive]: () => "", [Symbol.iterator]: () => [].values(), dcodeIO: null, Long: null };
const nothing = new Proxy(function () {}, {
    get: (_, key) => (Object.hasOwn(special, key) ? special[key] : nothing),
    apply: () => nothing,
    construct: () => nothing,
});
const page = { Blob, TextDecoder, TextEncoder, Uint8Array, ArrayBuffer, atob };
for (const name of ["window", "self", "document", "navigator", "console", "matchMedia", "setTimeout", "clearTimeout"]) {
    page[name] = nothing;
}
const exposed = bundle.replace(`async function ${importer}(`, `globalThis.importBase64=${importer};$&`);
try {
    vm.runInNewContext(exposed, page);
} catch (error) {
    // Drawing the application comes last, and cannot work here.
    if (!page.importBase64) throw error;
}

const file = process.argv[2];
const group = await page.importBase64(path.basename(file), fs.readFileSync(file).toString("base64"));
console.log(JSON.stringify(group.profiles.map((profile) => {
    const self = Object.create(null);
    profile.forEachFrame((frame) => (self[frame.name] = (self[frame.name] ?? 0) + frame.getSelfWeight()));
    return { name: profile.getName(), unit: profile.getWeightUnit(), total: profile.getTotalNonIdleWeight(), self };
})));
