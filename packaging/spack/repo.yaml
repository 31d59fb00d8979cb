repo:
  namespace: pgshim
