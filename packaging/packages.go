package main

import (
	"io"
	"path"
	"strings"

	"github.com/goreleaser/nfpm/v2"
	"github.com/goreleaser/nfpm/v2/deb"
	"github.com/goreleaser/nfpm/v2/files"
	"github.com/goreleaser/nfpm/v2/rpm"
)

const service = "packaging/systemd/"

func writeDeb(r release, w io.Writer) error {
	info := linuxPackage(r)
	for _, c := range info.Contents { // Debian's zsh does not search site-functions under /usr/share
		c.Destination = strings.Replace(c.Destination, "/zsh/site-functions/", "/zsh/vendor-completions/", 1)
	}
	return deb.Default.Package(info, w)
}

func writeRPM(r release, w io.Writer) error {
	info := linuxPackage(r)
	info.RPM.BuildHost = "localhost" // not the packer's, so that all get the same bytes
	return rpm.DefaultRPM.Package(info, w)
}

// linuxPackage describes the tree under /usr, and the service.
func linuxPackage(r release) *nfpm.Info {
	info := &nfpm.Info{
		Name: "kmend", Version: r.version, Platform: r.os, Arch: r.arch, MTime: r.date,
		Description: summary, License: license, Maintainer: "The kmend project", Section: "admin", Priority: "optional",
	}
	info.Recommends = []string{"ca-certificates"}
	info.Scripts = nfpm.Scripts{PostInstall: service + "postinstall.sh", PreRemove: service + "preremove.sh"}

	all := append([]file{
		{source: service + "kmend@.service", name: "lib/systemd/system/kmend@.service"},
		{source: service + "sysusers.conf", name: "lib/sysusers.d/kmend.conf"},
	}, r.files...)
	// rpm removes only the folders that a package lists.
	own := map[string]bool{"/etc/kmend": true}
	for _, f := range all {
		to := "/usr/" + f.name
		info.Contents = append(info.Contents, &files.Content{
			Source: f.source, Destination: to, FileInfo: &files.ContentFileInfo{Mode: f.mode(), MTime: r.date},
		})
		for dir := path.Dir(to); strings.HasPrefix(dir, "/usr/share/doc/kmend"); dir = path.Dir(dir) {
			own[dir] = true
		}
	}
	for dir := range own {
		info.Contents = append(info.Contents, &files.Content{
			Type: files.TypeDir, Destination: dir, FileInfo: &files.ContentFileInfo{Mode: 0o755, MTime: r.date},
		})
	}
	return nfpm.WithDefaults(info)
}
