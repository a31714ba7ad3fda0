import escapeHtml from "escape-html";
import { Router } from "express";
import { z } from "zod";
import { prisma } from "../db";

const NewComment = z.object({
  author: z.string().min(1).max(80),
  website: z.string().max(300).default(""),
  body: z.string().min(1).max(4000),
});
type Comment = z.infer<typeof NewComment>;

function renderAuthorLink({ author, website }: Comment): string {
  if (!URL.canParse(website)) return escapeHtml(author);
  const url = new URL(website);
  if (url.protocol !== "https:" && url.protocol !== "http:") return escapeHtml(author);
  return `<a href="${escapeHtml(url.href)}" rel="nofollow ugc">${escapeHtml(author)}</a>`;
}

export const comments = Router();

comments.post("/guestbook", async (req, res) => {
  await prisma.comment.create({ data: NewComment.parse(req.body) });
  res.redirect(303, "/guestbook");
});

comments.get("/guestbook", async (_req, res) => {
  const rows: Comment[] = await prisma.comment.findMany({ orderBy: { id: "desc" }, take: 50 });
  const items = rows.map((row) => `<li>${renderAuthorLink(row)}<p>${escapeHtml(row.body)}</p></li>`);
  res.type("html").send(`<!doctype html><title>Guestbook</title><ol>${items.join("")}</ol>`);
});
