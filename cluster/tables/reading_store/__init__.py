"""The stored layout of readings. Other packages use it through `roadice.cluster.tables.readings`."""
