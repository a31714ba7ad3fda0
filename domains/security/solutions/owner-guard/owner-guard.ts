export type Role = "owner" | "admin" | "member" | "viewer";

export class OwnershipChangeError extends Error {
  readonly status = 403;

  constructor() {
    super("ownership changes only through a transfer");
    this.name = "OwnershipChangeError";
  }
}

/**
 * Throws if a membership change would demote, remove or create an owner.
 * `null` stands for no membership: pass it as `current` to add someone, or as `next` to remove them.
 *
 * Read `current` under a row lock, in the transaction that writes `next`; otherwise a concurrent
 * transfer can slip in between. Whether the caller may manage members is a separate check.
 */
export function assertOwnershipUnchanged(current: Role | null, next: Role | null): void {
  if ((current === "owner") !== (next === "owner")) throw new OwnershipChangeError();
}
