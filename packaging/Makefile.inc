modulefilesdir = $(datadir)/modulefiles
EXTRA_DIST += packaging/modulefile.in packaging/modulefile-preload.in packaging/spack
# Never pgshim.conf itself, which is the site's.
dist_sysconf_DATA = packaging/pgshim.conf.example

# Written at install time, for the prefix that `make install` is given.
install-data-local: install-modulefile
uninstall-local: uninstall-modulefile
.PHONY: install-modulefile uninstall-modulefile

install-modulefile:
	for kind in '' -preload; do \
	    folder='$(DESTDIR)$(modulefilesdir)'/pgshim$$kind && $(MKDIR_P) "$$folder" && \
	    sed -e 's|@VERSION[@]|$(VERSION)|' -e 's|@bindir[@]|$(bindir)|' -e 's|@libdir[@]|$(libdir)|' \
	        -e 's|@mandir[@]|$(mandir)|' -e 's|@modulefilesdir[@]|$(modulefilesdir)|' \
	        $(srcdir)/packaging/modulefile$$kind.in >"$$folder/$(VERSION)" && \
	    chmod 644 "$$folder/$(VERSION)" || exit; \
	done

uninstall-modulefile:
	rm -f '$(DESTDIR)$(modulefilesdir)/pgshim/$(VERSION)' \
	    '$(DESTDIR)$(modulefilesdir)/pgshim-preload/$(VERSION)'
