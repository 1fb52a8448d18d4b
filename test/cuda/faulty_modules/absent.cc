// A library that lies where the system does not look.
extern "C" int SingaAbsent() { return 0; }
