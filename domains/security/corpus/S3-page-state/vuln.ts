import escapeHtml from "escape-html";
import { Router } from "express";
import { findProducts, type Product } from "./catalog";

interface PageState {
  query: string;
  products: Product[];
}

function renderCatalogPage(state: PageState): string {
  const json = JSON.stringify(state);
  return `<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <title>Results for ${escapeHtml(state.query)}</title>
  </head>
  <body>
    <div id="root"></div>
    <script>window.initialState = ${json};</script>
    <script type="module" src="/assets/catalog.js"></script>
  </body>
</html>`;
}

export const storefront = Router().get("/catalog", async (req, res) => {
  const query = typeof req.query.q === "string" ? req.query.q.slice(0, 200) : "";
  const products = await findProducts(query);
  res.type("html").send(renderCatalogPage({ query, products }));
});
