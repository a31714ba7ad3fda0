runQuery(escaped); // a
