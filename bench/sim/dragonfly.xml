<?xml version='1.0'?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- 8 groups of 2 chassis of 8 routers of 8 hosts. Routes are minimal, so far traffic contends. -->
<platform version="4.1">
  <cluster id="dragonfly" prefix="host" suffix="" radical="0-1023" speed="1Gf"
           bw="100Gbps" lat="300ns" sharing_policy="SPLITDUPLEX"
           loopback_bw="160Gbps" loopback_lat="0ns"
           topology="DRAGONFLY" topo_parameters="8,16;2,8;8,4;8"/>
</platform>
