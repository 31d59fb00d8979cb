modulefilesdir = $(datadir)/modulefiles
pkgmodulefilesdir = $(modulefilesdir)/pgshim
EXTRA_DIST += packaging/modulefile.in packaging/spack

# Written at install time, for the prefix that `make install` is given.
install-data-local: install-modulefile
uninstall-local: uninstall-modulefile
.PHONY: install-modulefile uninstall-modulefile

install-modulefile:
	$(MKDIR_P) '$(DESTDIR)$(pkgmodulefilesdir)'
	sed -e 's|@VERSION[@]|$(VERSION)|' -e 's|@bindir[@]|$(bindir)|' -e 's|@libdir[@]|$(libdir)|' \
	    -e 's|@mandir[@]|$(mandir)|' -e 's|@modulefilesdir[@]|$(modulefilesdir)|' \
	    $(srcdir)/packaging/modulefile.in >'$(DESTDIR)$(pkgmodulefilesdir)/$(VERSION)'
	chmod 644 '$(DESTDIR)$(pkgmodulefilesdir)/$(VERSION)'

uninstall-modulefile:
	rm -f '$(DESTDIR)$(pkgmodulefilesdir)/$(VERSION)'
