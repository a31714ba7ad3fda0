import { assertOwnershipUnchanged, type Role } from "../owner-guard";

interface Memberships {
  /** Reads a role and locks its row until the surrounding transaction ends. */
  lockRole(teamId: string, userId: string): Promise<Role | null>;
  remove(teamId: string, userId: string): Promise<void>;
}

export async function removeTeamMember(
  memberships: Memberships,
  teamId: string,
  actorId: string,
  userId: string,
): Promise<"removed" | "forbidden" | "not-found"> {
  const actorRole = await memberships.lockRole(teamId, actorId);
  if (actorRole !== "owner" && actorRole !== "admin") return "forbidden";

  const currentRole = await memberships.lockRole(teamId, userId);
  if (currentRole === null) return "not-found";
  assertOwnershipUnchanged(currentRole, null);

  await memberships.remove(teamId, userId);
  return "removed";
}
