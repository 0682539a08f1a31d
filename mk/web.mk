# The viewer and the daemon's page are compiled into the binary, each as one script and one style sheet.
#
# A script is its modules joined without their import lines. So an import stands on one line and renames nothing, and
# top-level names are unique, which `make lint-js` checks. The module that starts the page comes last.
VIEWER_MODULES := $(sort $(wildcard web/viewer/*.js))
PAGE_MODULES := $(filter-out web/page/page.js,$(sort $(wildcard web/page/*.js)))
WEB_ASSETS := viewer.mjs viewer.css page.mjs page.css index.html
GENERATED_HEADERS += $(WEB_ASSETS:%=build/gen/web/%.inc)

build/gen/web/viewer.mjs: $(VIEWER_MODULES) web/file.js
build/gen/web/viewer.css: web/viewer/viewer.css
build/gen/web/page.mjs: $(VIEWER_MODULES) $(PAGE_MODULES) web/page/page.js
build/gen/web/page.css: web/viewer/viewer.css web/page/page.css
build/gen/web/index.html: web/page/index.html

$(WEB_ASSETS:%=build/gen/web/%):
	@mkdir -p $(@D)
	@sed '/^import /d' $^ > $@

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
