"""What a test does with a page of the site."""

import time

from playwright.sync_api import expect

PATIENCE = 90_000


class Visit:
    """One page of the site, and the errors in its console."""

    def __init__(self, page):
        self.page, self.errors = page, []
        page.set_default_timeout(PATIENCE)
        page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))

    def outcome(self):
        """Wait until the page is idle, and return the failure that it shows, if any."""
        self.page.wait_for_selector("#status[data-state]:not([data-state=busy])", state="attached")
        return self.text("#failure")

    def finish(self):
        assert self.outcome() == "", self.text("#detail")

    def state(self):
        return self.page.get_attribute("#status", "data-state")

    def focus(self):
        return self.page.evaluate("document.activeElement.id")

    def reload(self):
        self.page.reload()
        self.finish()

    def wait_for(self, activity):
        self.page.locator("#activity", has_text=activity).wait_for()

    def press(self, button):
        self.page.get_by_role("button", name=button, exact=True).click()

    def forgive(self, *causes):
        """Drop the console's errors about failures that the test itself caused."""
        self.errors[:] = [error for error in self.errors if not any(cause in error for cause in causes)]

    def on_screen(self, selector):
        box, window = self.page.locator(selector).bounding_box(), self.page.viewport_size
        return box["y"] >= 0 and box["y"] + box["height"] <= window["height"]

    def text(self, selector):
        return self.page.locator(selector).text_content()

    def ranking(self):
        items = self.page.locator("#ranking li").all()
        return {
            item.locator("span").first.text_content(): float(item.locator("data").get_attribute("value"))
            for item in items
        }

    def switch(self, backend):
        self.page.get_by_label("Backend").select_option(label=backend)
        self.finish()
        name = {"WebGPU": "WGSL on google swiftshader", "CPU": "WebAssembly on the CPU"}[backend]
        expect(self.page.locator("#adapter")).to_contain_text(name)

    def overflows_a_phone(self):
        self.page.set_viewport_size({"width": 360, "height": 740})
        return self.page.evaluate("document.documentElement.scrollWidth > innerWidth")


class HeldRequest:
    """Holds back the first request that matches. A route with `times=1` would let it go when it expires."""

    def __init__(self, page, pattern):
        self._page, self._route = page, None
        page.route(pattern, self._handle)

    def _handle(self, route):
        if self._route:
            route.fallback()
        else:
            self._route = route

    def wait(self):
        deadline = time.monotonic() + PATIENCE / 1000
        while not self._route:
            assert time.monotonic() < deadline, "the page made no such request"
            self._page.wait_for_timeout(20)

    def release(self):
        self.wait()
        with self._page.expect_request_finished(lambda request: request == self._route.request):
            self._route.continue_()
