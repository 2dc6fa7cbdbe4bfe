# Installing and packing, for the Makefile at the root; docs/internals/contributing.md explains the targets.

HOST      := $(shell $(GO) env GOHOSTOS)_$(shell $(GO) env GOHOSTARCH)
PLATFORM  := $(HOST)
RELEASED  := linux_amd64 linux_arm64 darwin_amd64 darwin_arm64
PLATFORMS := $(sort $(HOST) $(PLATFORM) $(RELEASED))

# $(STAGE)/<platform> holds what goes under a prefix. Every way to install starts from it.
STAGE := .stage

# Files are dated by the commit, so that packing it again gives the same bytes.
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || date +%s)
DATED = SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH)

# $(call pack,FORMATS,PLATFORM)
pack = $(DATED) $(STAGE)/pack -version '$(VERSION)' -platform $(2) -tree $(STAGE)/$(2) -out dist $(1)

# Not every shell expands the tilde of PREFIX=~/.local.
TARGET = $(DESTDIR)$(patsubst ~/%,$(HOME)/%,$(PREFIX))

.PHONY: install uninstall archive deb rpm image dist packer $(foreach step,programs tree release,$(PLATFORMS:%=$(step)-%))

# install(1) replaces a program that is running, where cp fails. Folders that exist keep their owner and mode.
install: tree-$(PLATFORM) ## Install under PREFIX (/usr/local), with man pages and completions
	@umask 022 && (cd $(STAGE)/$(PLATFORM) && find * -type f) | while read -r file; do \
		case $$file in bin/* | */roll-cluster.sh) mode=755 ;; *) mode=644 ;; esac; \
		mkdir -p "$(TARGET)/$${file%/*}" && install -m $$mode "$(STAGE)/$(PLATFORM)/$$file" "$(TARGET)/$$file" || exit 1; \
	done
	@echo "Installed $(TARGET)/bin/kmend"

uninstall: ## Remove what "make install" put under PREFIX
	cd "$(TARGET)" && rm -rf bin/kmend $(patsubst plugins/%,bin/%,$(wildcard plugins/kmend-plugin-*)) share/doc/kmend share/man/man1/kmend.1 \
		share/man/man1/kmend-*.1 share/bash-completion/completions/kmend share/zsh/site-functions/_kmend share/fish/vendor_completions.d/kmend.fish

archive: ## Put a .tar.gz for this machine in dist/; PLATFORM=linux_arm64 picks another
deb: ## The same for a .deb
rpm: ## The same for an .rpm
image: ## The same for a container image
archive deb rpm image: tree-$(PLATFORM) packer
	$(call pack,$@,$(PLATFORM))

dist: $(RELEASED:%=release-%) ## Put all of those in dist/, for Linux and macOS on amd64 and arm64, with checksums
	cd dist && $$(command -v sha256sum || echo shasum -a 256) kmend_$(VERSION)_* > SHA256SUMS

$(PLATFORMS:%=release-%): release-%: tree-% packer
	$(call pack,archive $(if $(filter linux_%,$*),deb rpm image),$*)

go-for = GOOS=$(word 1,$(subst _, ,$(1))) GOARCH=$(word 2,$(subst _, ,$(1)))

$(PLATFORMS:%=programs-%): programs-%:
	@rm -rf $(STAGE)/$*
	$(call go-for,$*) $(BUILD) -o $(STAGE)/$*/bin/ $(PROGRAMS)

$(PLATFORMS:%=tree-%): tree-%: programs-% programs-$(HOST)
	@$(call go-for,$*) $(STATIC) $(GO) list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}} {{.Dir}}{{end}}{{end}}' $(PROGRAMS) > $(STAGE)/$*.modules
	@echo "Go $$($(GO) env GOVERSION) $$($(GO) env GOROOT)" >> $(STAGE)/$*.modules
	$(DATED) packaging/share.sh $(STAGE)/$(HOST)/bin/kmend $(STAGE)/$*.modules $(STAGE)/$*/share

packer:
	$(call go-for,$(HOST)) $(STATIC) $(GO) -C packaging build -ldflags -s -o ../$(STAGE)/pack .
