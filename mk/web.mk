# The viewer and the daemon's page are compiled into the binary, each as one script and one style sheet.
#
# A script is its modules, each after those that it imports, without their import lines. So an import stands on one
# line and renames nothing, and top-level names are unique, which `make lint-js` checks.
WEB_ASSETS := viewer.mjs viewer.css page.mjs page.css index.html
GENERATED_HEADERS += $(WEB_ASSETS:%=build/gen/web/%.inc)

build/gen/web/viewer.mjs: $(wildcard web/viewer/*.js) web/file.js
build/gen/web/page.mjs: $(wildcard web/viewer/*.js web/page/*.js)
build/gen/web/viewer.css: web/viewer/viewer.css
build/gen/web/page.css: web/viewer/viewer.css web/page/page.css
build/gen/web/index.html: web/page/index.html

# From grep's `FILE:import ... "PATH";` to the pair that tsort reads: the imported file, then FILE.
IMPORT_TO_PAIR := s|^([^:]*)/([^:]*):.*"(.*)";|\1/\3 \1/\2|; s|/\./|/|; s|/[^/]*/\.\./|/|

build/gen/web/viewer.mjs build/gen/web/page.mjs:
	@mkdir -p $(@D)
	@modules=$$(grep '^import ' $^ | sed -E '$(IMPORT_TO_PAIR)' | tsort) && sed '/^import /d' $$modules > $@

build/gen/web/viewer.css build/gen/web/page.css build/gen/web/index.html:
	@mkdir -p $(@D)
	@cat $^ > $@

# The bytes as a C initialiser.
build/gen/web/%.inc: build/gen/web/%
	@od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' > $@

node_modules/.package-lock.json: package-lock.json
	npm ci --no-audit --no-fund --ignore-scripts

.PHONY: lint-js
lint-js: node_modules/.package-lock.json build/gen/web/viewer.mjs build/gen/web/page.mjs
	npm run --silent lint
	node --check build/gen/web/viewer.mjs
	node --check build/gen/web/page.mjs
