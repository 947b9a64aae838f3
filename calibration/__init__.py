"""Simulation studies that check pystanfa's answers through its public interface."""
