// A list that the server gives in pages, newest first.

import { button } from "./dialog.js";
import { element } from "./dom.js";
import { report, slowRequest } from "./session.js";

export class PagedList {
  /** `route` is also the key of the items in its reply. `row` makes an item's element. */
  constructor(list, route, { row, empty, pageSize = 50 }) {
    Object.assign(this, { list, route, row, empty, pageSize, latest: 0 });
  }

  /** Shows the first page of the items that meet these conditions, by default the last ones given. */
  load(conditions = this.conditions) {
    this.conditions = conditions;
    return this.addPage({}).catch(report);
  }

  async addPage(place) {
    const number = ++this.latest;
    const query = new URLSearchParams({ ...this.conditions, ...place, limit: this.pageSize });
    const { [this.route]: items, next } = await slowRequest("GET", `${this.route}?${query}`);
    // A slow search must not overwrite a later one.
    if (number !== this.latest) return;
    if ("before" in place) this.list.lastChild.remove();
    else this.list.replaceChildren();
    this.list.append(...items.map(this.row));
    const older = next !== null && button("Show older", () => this.addPage({ before: next }).catch(report));
    if (older || !this.list.children.length) this.list.append(element("li", { class: "end" }, older || this.empty));
  }
}
