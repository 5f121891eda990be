package e2e

import (
	"context"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/tfblackbox/tfblackbox/audit"
	"github.com/tfblackbox/tfblackbox/internal/testlab"
)

func (l lab) serve(log io.Writer, args ...string) *testlab.Site {
	site, err := l.aside().StartServe(l.t.Context(), log, args...)
	must(l.t, err)
	l.t.Cleanup(func() { must(l.t, site.Kill()) })
	return site
}

// browser starts a Chromium that can reach nothing but loopback.
func (l lab) browser() context.Context {
	ctx, cancel := context.WithTimeout(l.t.Context(), 2*time.Minute)
	l.t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath("chromium"), chromedp.Flag("no-sandbox", os.Getuid() == 0), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-quic", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	l.t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	l.t.Cleanup(cancel)
	return ctx
}

func TestFromTheOverviewToTheRestoreInABrowser(t *testing.T) {
	const markup = "<img src=x onerror=alert(1)>"
	s := newProject(t, "chromium")
	prod, staging := s.sibling("prod"), s.sibling("staging")
	prod.use("prod")
	prod.apply([]byte(`resource "terraform_data" "database" { for_each = toset(["` + markup + `"]) }`))
	staging.use("staging")
	staging.apply(resources(2))
	staging.migrate("prod")
	s.run(binary, "snapshot", source)

	site, browser := s.serve(io.Discard), s.browser()
	read := func(selector chromedp.CSS) string {
		text, err := chromedp.Run(browser, chromedp.Text(selector))
		must(t, err)
		return text
	}
	must(t, chromedp.Do(browser,
		chromedp.Navigate(site.URL),
		chromedp.SendKeys(chromedp.CSS(`input[name=token]`), site.Token+"\n"),
		chromedp.Click(chromedp.CSS(`tbody tr:first-child a.badge.critical`))))
	finding := read(`article.finding`)
	must(t, chromedp.Do(browser,
		chromedp.Click(chromedp.CSS(`a.damage`)),
		chromedp.WaitVisible(chromedp.CSS(`.change`)),
		chromedp.WaitVisible(chromedp.CSS(`.command button`)))) // The script got past the policy.
	changes, command := read(`main`), read(`.command code`)
	images, err := chromedp.Run(browser, chromedp.Evaluate[int](`document.querySelectorAll("main img").length`))
	must(t, err)
	if !strings.Contains(finding, "overwritten by a copy of "+source+"/staging") ||
		!strings.Contains(changes, `removed terraform_data.database["`+markup+`"]`) || images > 0 {
		t.Errorf("got %d images, and\n%s\n%s", images, finding, changes)
	}
	prod.fix(audit.Finding{Fix: command})
	prod.wantNoChanges()
}
