runQuery(escaped); // e
